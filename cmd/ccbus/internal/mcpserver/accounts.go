package mcpserver

import (
	"context"

	"github.com/ccbus/ccbus/bus"
)

type accountList struct {
	Accounts []bus.Account `json:"accounts"`
}

func (s *server) addAccountTools() {
	add(s, tool{"list_accounts", "List the accounts", reads,
		"Lists this machine's accounts with their quota. Give no new work to a session whose account has limitedSince.",
	}, func(ctx context.Context, c *bus.Client, _ struct{}) (accountList, error) {
		accounts, err := c.Accounts(ctx)
		return accountList{accounts}, err
	})
}
