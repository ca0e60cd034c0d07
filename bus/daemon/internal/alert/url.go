package alert

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/textproto"
	"slices"
	"strings"
	"syscall"

	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/telegram"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/email/smtp"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/gotify"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/ntfy"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/specialized/generic"
	"github.com/nicholas-fedor/shoutrrr/pkg/types"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config"
)

// sendToURL returns when ctx ends, even if the service cannot be interrupted.
func sendToURL(ctx context.Context, url config.AlertURL, alert bus.Alert) *Failure {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan *Failure, 1)
	go func() {
		defer func() {
			if recover() != nil {
				ended <- &Failure{Cause: "the service's code failed on this URL"}
			}
		}()
		client := &httpClient{ctx: ctx}
		if err := post(client, url, alert); err != nil {
			ended <- &Failure{Cause: explain(cmp.Or(client.failure, err))}
		} else {
			ended <- nil
		}
	}()
	select {
	case failure := <-ended:
		return failure
	case <-ctx.Done():
		return &Failure{Cause: "the attempt was cut short"}
	}
}

func post(client *httpClient, url config.AlertURL, alert bus.Alert) error {
	service, err := url.Service()
	if err != nil {
		return err
	}
	if closer, ok := service.(io.Closer); ok {
		defer closer.Close()
	}
	// These services show a text as it is, once any markup that the URL asks for is switched off.
	text, params := alert.Text, types.Params{}
	switch s := service.(type) {
	case *ntfy.Service:
		s.Config.Markdown, client.insecure = false, s.Config.DisableTLSVerification
	case *telegram.Service:
		s.Config.ParseMode = telegram.ParseModes.None
	case *smtp.Service:
		s.Config.UseHTML = false
	case *gotify.Service:
		text, client.insecure = inertInChat(text), s.Config.InsecureSkipVerify
	case *generic.Service:
		if s.Config.Template == "" {
			s.Config.Template, text = "alert", jsonOf(alert)
			err = s.SetTemplateString("alert", fmt.Sprintf("{{index . %q}}", s.Config.MessageKey))
		} else { // The template json is for a webhook that takes a chat message.
			text, params = inertInChat(text), types.Params{"alertId": string(alert.AlertID), "kind": string(alert.Kind)}
		}
	default:
		if !slices.Contains(strings.Fields("bark join mqtt mqtts opsgenie pagerduty pushbullet pushover signal twilio"), url.Scheme()) {
			text = inertInChat(text)
		}
	}
	if err != nil {
		return err
	}
	if setter, ok := service.(types.HTTPClientSetter); ok {
		setter.SetHTTPClient(client)
	}
	return service.Send(text, &params)
}

// httpClient ends a service's requests with ctx, and keeps the cause of a failure, which the services put in a text with the URL.
type httpClient struct {
	ctx      context.Context
	insecure bool
	failure  error
}

// maxAnswer is how much of a server's answer is read.
const maxAnswer = 1 << 20

// statusError is an HTTP status other than a success.
type statusError int

func (s statusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the server answered %d %s", int(s), http.StatusText(int(s))))
}

// Do follows no redirect. After most of them a request would go on without the alert, and seem to succeed.
func (c *httpClient) Do(request *http.Request) (*http.Response, error) {
	client := http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true,
			TLSClientConfig: &tls.Config{InsecureSkipVerify: c.insecure}, //nolint:gosec // The user's URL asks for it.
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request.WithContext(c.ctx))
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		_ = response.Body.Close()
		err = statusError(response.StatusCode)
	}
	if c.failure = err; err != nil {
		return nil, err
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxAnswer)
	return response, nil
}

// explain says why an attempt failed, in words that are not the error's own. That may quote the URL, or a server that repeats the alert.
func explain(err error) string {
	if status, ok := errors.AsType[statusError](err); ok {
		return status.Error()
	}
	if reply, ok := errors.AsType[*textproto.Error](err); ok {
		return fmt.Sprintf("the mail server answered %d", reply.Code)
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "its host's name cannot be looked up"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the server's certificate is not trusted"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return "the server does not speak TLS"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return "the connection failed: " + errno.Error()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return "it did not answer in time"
	}
	if errors.Is(err, io.EOF) {
		return "the server hung up"
	}
	return "the service did not accept it; check the URL"
}
