package mcpserver

import (
	"context"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// allowSecondHandshake answers an `initialize` that follows a `server/discover`, which the SDK refuses as a duplicate.
// Copilot CLI sends one when the server takes ten seconds to start, and a refusal leaves its session without the tools.
func allowSecondHandshake(answer mcp.InitializeResult) mcp.Middleware {
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			result, err := next(ctx, method, req)
			asked, _ := req.GetParams().(*mcp.InitializeParams)
			if err == nil || asked == nil || !slices.Contains(mcp.SupportedProtocolVersions(), asked.ProtocolVersion) {
				return result, err
			}
			second := answer
			second.ProtocolVersion = asked.ProtocolVersion
			return &second, nil
		}
	}
}
