package kube

import "regexp"

var failedWebhook = regexp.MustCompile(`failed calling webhook \\?"([a-z0-9.-]+)`)

// FailedWebhook returns the admission webhook that could not be called, if an
// error or a reply in JSON or protobuf tells of one. No field of the error has its name.
func FailedWebhook(message string) string {
	if match := failedWebhook.FindStringSubmatch(message); match != nil {
		return match[1]
	}
	return ""
}
