package bundle

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"cagraft.dev/cagraft/internal/text"
)

const sizeRemedy = "list only the CAs that sign the serving certificates"

// WarningNotice and AlertNotice are how long before its end a certificate may count as Overdue, for a condition and for an alert.
const (
	WarningNotice = 30 * 24 * time.Hour
	AlertNotice   = 7 * 24 * time.Hour
)

// Input is the content of one source.
type Input struct {
	Name string // for messages
	Data []byte
}

// Merge returns the unexpired certificates of all inputs, and a warning for
// whatever it left out. One bad input fails the whole: a partial bundle would
// withdraw a CA that is still in use.
func Merge(inputs []Input, now time.Time) (Bundle, []string, error) {
	if err := CheckSize(inputs); err != nil {
		return Bundle{}, nil, err
	}

	var valid []Certificate
	var warnings, expiries []string
	expired := make([][]Certificate, len(inputs))
	for i, in := range inputs {
		parsed, err := Parse(in.Data)
		if err != nil {
			return Bundle{}, nil, fmt.Errorf("%s: %w", in.Name, err)
		}
		if parsed.PrivateKey {
			warnings = append(warnings, in.Name+" also holds a private key, which was left out; move it to a key of its own")
		}
		for _, what := range parsed.LeftOut {
			warnings = append(warnings, in.Name+" holds "+what+", left out of the bundle")
		}
		for _, c := range parsed.Certificates {
			if c.Expired(now) {
				expired[i] = append(expired[i], c)
			} else {
				valid = append(valid, c)
			}
		}
	}

	merged := New(valid...)
	for i, in := range inputs {
		if ended := slices.DeleteFunc(expired[i], merged.Renews); len(ended) > 0 {
			expiry := fmt.Sprintf("%s holds %s (%q ended %s)", in.Name, text.Count(len(ended), "expired certificate"),
				text.Line(ended[0].Subject, 80), ended[0].NotAfter.UTC().Format(time.RFC3339))
			expiries = append(expiries, expiry)
			warnings = append(warnings, expiry+", left out of the bundle")
		}
	}
	if first, at := merged.FirstOverdue(WarningNotice); !merged.Empty() && !now.Before(at) {
		warnings = append(warnings, fmt.Sprintf("the CA %q expires %s; renew it, and %s", text.Line(first.Subject, 80), first.NotAfter.UTC().Format(time.RFC3339), RenewedCARemedy))
	}
	switch {
	case len(inputs) == 0:
		return Bundle{}, nil, errors.New("there is no source; add one")
	case merged.Empty():
		return Bundle{}, nil, fmt.Errorf("no source has a valid certificate: %s; renew the CA, and %s", text.List(expiries), RenewedCARemedy)
	case len(merged.pem) > MaxSize:
		return Bundle{}, nil, fmt.Errorf("the certificates of all sources take %d KiB as PEM, and the limit is %d KiB; %s", len(merged.pem)>>10, MaxSize>>10, sizeRemedy)
	}
	return merged, warnings, nil
}

// CheckSize fails if the inputs together are past the limit.
func CheckSize(inputs []Input) error {
	size := 0
	for _, in := range inputs {
		size += len(in.Data)
		if size > MaxInput {
			return fmt.Errorf("%s brings the sources to more than %d KiB in all; %s", in.Name, MaxInput>>10, sizeRemedy)
		}
	}
	return nil
}
