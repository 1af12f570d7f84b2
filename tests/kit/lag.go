package kit

import (
	"io"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

const watchLag = 250 * time.Millisecond

// lagWatch delays the events of the resources that CAGRAFT_SLOW_WATCHES lists. Kubernetes does not
// order the events of different watches, so this fails a test that would otherwise fail only on a busy machine.
func lagWatch(response *http.Response) error {
	slow, url := strings.Split(os.Getenv("CAGRAFT_SLOW_WATCHES"), ","), response.Request.URL
	if url.Query().Get("watch") == "true" && slices.Contains(slow, path.Base(url.Path)) {
		response.Body = laggingBody{response.Body}
	}
	return nil
}

type laggingBody struct{ io.ReadCloser }

// Read delays only the start of a burst, so that the lag does not grow with the size of an event.
func (b laggingBody) Read(p []byte) (int, error) {
	began := time.Now()
	n, err := b.ReadCloser.Read(p)
	if time.Since(began) > time.Millisecond {
		time.Sleep(watchLag)
	}
	return n, err
}
