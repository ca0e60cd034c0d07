package bus_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
)

// An orchestrator fans work out, takes each result as it comes, and merges behind
// the barrier, so that no follow-up can land a commit on a merged branch.
func Example_orchestrator() {
	ctx := context.Background()
	c, stop := connect() // In your program: bus.Connect(ctx, bus.Options{})
	defer stop()

	var pending []bus.MessageID
	for worker, task := range map[string]string{"api": "Add the endpoint", "web": "Add the form"} {
		receipt, err := c.Send(ctx, bus.Message{To: worker, Body: task})
		if err != nil {
			log.Panic(err)
		}
		pending = append(pending, receipt.MessageID)
	}

	for len(pending) > 0 {
		settled, err := c.Lookup(ctx, bus.ReceiptRequest{IDs: pending, AwaitAck: true, Any: true})
		if err != nil {
			log.Panic(err) // With ErrNacked, settled has the receipt and its reason.
		}
		done := settled[0]
		pending = slices.DeleteFunc(pending, func(id bus.MessageID) bool { return id == done.MessageID })

		_, err = c.Barrier(ctx, bus.BarrierRequest{
			Session: string(done.SessionID),
			Final:   "Make no further changes. Answer READY_FOR_MERGE if all is pushed.",
			Expect:  "READY_FOR_MERGE",
		}, func(context.Context, bus.BarrierResult) error {
			// Run `gh pr merge` here, on the result's Head.
			fmt.Println("merging:", done.Reply)
			return nil
		})
		if err != nil {
			log.Panic(err)
		}
	}
	// Unordered output:
	// merging: api has finished
	// merging: web has finished
}

func ExampleClient_Send() {
	ctx := context.Background()
	c, stop := connect() // In your program: bus.Connect(ctx, bus.Options{})
	defer stop()

	receipt, err := c.Send(ctx, bus.Message{To: "api", Body: "Run the tests", AwaitAck: true, Timeout: bus.Duration(time.Hour)})
	switch {
	case err == nil:
		fmt.Println(receipt.State, "with:", receipt.Reply)
	case errors.Is(err, bus.ErrNacked):
		fmt.Println("not done:", receipt.Reason)
	case errors.Is(err, bus.ErrTimeout):
		fmt.Println("still pending; Await goes on waiting for", receipt.MessageID)
	default:
		log.Panic(err)
	}
	// Output: acked with: api has finished
}

func ExampleClient_Watch() {
	ctx := context.Background()
	c, stop := connect() // In your program: bus.Connect(ctx, bus.Options{})
	defer stop()

	for update, err := range c.Watch(ctx, bus.WatchOptions{}) {
		if err != nil {
			log.Panic(err)
		}
		if update.Current {
			break // Go on instead, and each change follows.
		}
		if s := update.Session; s != nil {
			fmt.Println(s.Name, "is", s.ExecutionState)
		}
	}
	// Unordered output:
	// api is idle
	// web is idle
}

func ExampleClient_Claim() {
	ctx := context.Background()
	c, stop := connect() // In your program: bus.Connect(ctx, bus.Options{})
	defer stop()

	claim, err := c.Claim(ctx, bus.ClaimRequest{Name: "db/migrations", Session: "api"})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(claim.Holder, "holds it while", claim.ExecutionState)

	_, err = c.Claim(ctx, bus.ClaimRequest{Name: "db/migrations", Session: "web"})
	fmt.Println("refused:", errors.Is(err, bus.ErrClaimed))
	// Output:
	// api holds it while idle
	// refused: true
}
