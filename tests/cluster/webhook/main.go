// Command webhook is the sample of the docs, and the server in the pods of the test on a real cluster.
package main

import (
	"crypto/tls"
	"flag"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"cagraft.dev/cagraft/tests/reviews"
)

// drainTime lets the API server learn that the pod is going.
const drainTime = 5 * time.Second

func main() {
	reload := flag.Bool("reload", false, "read the certificate again for each handshake")
	flag.Parse()
	load := func() (tls.Certificate, error) { return tls.LoadX509KeyPair("/tls/tls.crt", "/tls/tls.key") }
	first, err := load()
	if err != nil {
		log.Fatal(err)
	}

	server := &http.Server{Addr: ":8443", Handler: new(reviews.Answers).Handler(nil), ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	// A handshake for each request, so that each one tests the bundle.
	server.SetKeepAlivesEnabled(false)
	server.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){}
	server.TLSConfig = &tls.Config{SessionTicketsDisabled: true, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if !*reload {
			return &first, nil
		}
		current, err := load()
		if err != nil {
			current, err = load() // the kubelet may have swapped the folder between the two files
		}
		return &current, err
	}}
	go func() { log.Fatal(server.ListenAndServeTLS("", "")) }()

	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	<-stop
	time.Sleep(drainTime)
}
