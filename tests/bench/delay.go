package main

import (
	"bytes"
	"context"
	"net"
	"time"
)

// delayed serves a TCP proxy on loopback that holds all bytes back for that
// long in each direction, without limiting how many are under way.
func delayed(ctx context.Context, upstream string, delay time.Duration) (address string) {
	listener := must(new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0"))
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := new(net.Dialer).DialContext(ctx, "tcp", upstream)
			if err != nil {
				_ = near.Close()
				continue
			}
			go relay(near, far, delay)
			go relay(far, near, delay)
		}
	}()
	return listener.Addr().String()
}

func relay(from, to net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 4096)
	go func() {
		defer close(packets)
		buffer := make([]byte, 64<<10)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			packets <- packet{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
		}
	}()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // the other direction ends a broken connection
	}
	_ = to.Close()
}
