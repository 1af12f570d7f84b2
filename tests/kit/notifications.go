package kit

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"

	eventv1 "github.com/fluxcd/pkg/apis/event/v1"
)

// ReceiveEvents takes Flux's events at a URL on loopback, until the test ends.
func (s *Scenario) ReceiveEvents() (url string, received chan eventv1.Event) {
	received = make(chan eventv1.Event, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var event eventv1.Event
		if json.NewDecoder(r.Body).Decode(&event) == nil {
			received <- event
		}
		w.WriteHeader(http.StatusAccepted)
	}))
	s.T.Cleanup(server.Close)
	return server.URL, received
}
