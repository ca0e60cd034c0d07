package codexsim

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	_ "modernc.org/sqlite" // The driver for the stored queue.

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// Daemon is the control socket and the stored queue of one thread.
type Daemon struct {
	// DB is the queue's database.
	DB *sql.DB
	// Approving makes the thread's status say that it waits for an approval.
	Approving atomic.Bool
	// ApprovingSubagent is the id of another thread that waits for an approval.
	ApprovingSubagent atomic.Value

	thread *Thread
	model  func(prompt string)
	// running is held while the daemon is stopped.
	running sync.Mutex
}

// Serve starts a daemon, until the test ends. With a model, each message opens a
// turn at once and is passed to the model. With nil, messages stay queued until Take.
func (th *Thread) Serve(model func(prompt string)) *Daemon {
	th.t.Helper()
	socket := filepath.Join(th.dir, "app-server-control", "app-server-control.sock")
	livetest.Must(th.t, os.MkdirAll(filepath.Dir(socket), 0o700))
	db := th.openQueue()
	th.t.Cleanup(func() { _ = db.Close() })
	d := &Daemon{DB: db, thread: th, model: model}
	listener, err := net.Listen("unix", socket)
	livetest.Must(th.t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(d.serve)}}
	server.Start()
	th.t.Cleanup(server.Close)
	return d
}

func (th *Thread) openQueue() *sql.DB {
	th.t.Helper()
	livetest.Must(th.t, os.MkdirAll(th.QueueDir, 0o700))
	// The database appears whole, so that no reader finds it without its table.
	open := func(path string) *sql.DB {
		db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)")
		livetest.Must(th.t, err)
		return db
	}
	path := filepath.Join(th.QueueDir, "queue_1.sqlite")
	if _, err := os.Stat(path); err != nil {
		draft := filepath.Join(th.QueueDir, "draft-"+th.ID)
		db := open(draft)
		_, err := db.Exec(`CREATE TABLE queued_items (id TEXT, thread_id TEXT, payload_json TEXT, queue_order INTEGER PRIMARY KEY, created_at_ms INTEGER)`)
		livetest.Must(th.t, errors.Join(err, db.Close(), os.Rename(draft, path)))
	}
	return open(path)
}

// StopReading leaves new connections unanswered until goOn is called, as a daemon does while it is stopped.
func (d *Daemon) StopReading() (goOn func()) {
	d.running.Lock()
	goOn = sync.OnceFunc(d.running.Unlock)
	d.thread.t.Cleanup(goOn)
	return goOn
}

type request struct {
	ID     int
	Method string
	Params struct {
		ThreadID, ClientUserMessageID, ExpectedTurnID, QueuedSubmissionID string
		Input                                                             []struct{ Text string }
	}
}

func (d *Daemon) serve(w http.ResponseWriter, req *http.Request) {
	d.running.Lock()
	conn, err := websocket.Accept(w, req, nil)
	d.running.Unlock()
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	for {
		var r request
		_, data, err := conn.Read(req.Context())
		if err != nil || json.Unmarshal(data, &r) != nil {
			return
		}
		if r.ID == 0 {
			continue
		}
		result, err := d.answer(r)
		answer := fmt.Sprintf(`{"id":%d,"result":{%s}}`, r.ID, result)
		if err != nil {
			answer = fmt.Sprintf(`{"id":%d,"error":{"code":-32600,"message":%q}}`, r.ID, err)
		}
		for _, message := range []string{`{"method":"thread/status/changed","params":{}}`, answer} {
			_ = conn.Write(req.Context(), websocket.MessageText, []byte(message)) // The next read fails too.
		}
	}
}

func (d *Daemon) answer(r request) (result string, err error) {
	switch p, th := r.Params, d.thread; {
	case r.Method == "initialize":
	case r.Method == "thread/read" && (d.Approving.Load() || d.ApprovingSubagent.Load() == p.ThreadID):
		result = `"thread":{"status":{"type":"active","activeFlags":["waitingOnApproval"]}}`
	case r.Method == "thread/read":
	case r.Method == "turn/steer" && p.ExpectedTurnID == th.turnID():
		th.Message(p.ClientUserMessageID, p.Input[0].Text)
	case r.Method == "thread/queue/add" && d.model == nil:
		err = d.Add(p.ClientUserMessageID, p.Input[0].Text)
	case r.Method == "thread/queue/add":
		th.Begin("queue")
		th.Message(p.ClientUserMessageID, p.Input[0].Text)
		d.model(p.Input[0].Text)
	case r.Method == "thread/queue/list":
		err = d.DB.QueryRow(`SELECT json_group_array(json_object('id', id, 'clientUserMessageId', payload_json ->> '$.UserInput.client_id')) FROM queued_items`).Scan(&result)
		result = `"data":` + result
	case r.Method == "thread/queue/delete":
		err = d.DB.QueryRow(`DELETE FROM queued_items WHERE id = ? RETURNING id`, p.QueuedSubmissionID).Scan(new(string))
		result, err = fmt.Sprintf(`"deleted":%t`, err == nil), nil
	default:
		err = errors.New("that cannot be done")
	}
	return result, err
}

// Add puts an item at the end of the queue.
func (d *Daemon) Add(clientID, text string) error {
	_, err := d.DB.Exec(`INSERT INTO queued_items VALUES (?, ?, ?, NULL, ?)`, newID(), d.thread.ID,
		fmt.Sprintf(`{"UserInput":{"client_id":%q,"content":[{"type":"text","text":%q}]}}`, clientID, text), time.Now().UnixMilli())
	return err
}

// Take opens a turn with the queue's first item.
func (d *Daemon) Take() {
	d.thread.t.Helper()
	var clientID, text string
	d.thread.Begin("queue")
	livetest.Must(d.thread.t, d.DB.QueryRow(`DELETE FROM queued_items WHERE queue_order = (SELECT min(queue_order) FROM queued_items)
		RETURNING payload_json ->> '$.UserInput.client_id', payload_json ->> '$.UserInput.content[0].text'`).Scan(&clientID, &text))
	d.thread.Message(clientID, text)
}
