package kit

import (
	"crypto/tls"
	"crypto/x509"
	"sync/atomic"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cagraft.dev/cagraft/internal/target"
)

// IssuedTLS returns the Secret tls, which is empty while there is none.
func (s *Scenario) IssuedTLS() corev1.Secret {
	var secret corev1.Secret
	s.Expect(client.IgnoreNotFound(s.Cluster.Get(s.Ctx, client.ObjectKey{Namespace: s.Namespace, Name: "tls"}, &secret))).To(gomega.Succeed())
	return secret
}

// ServingPair returns the certificate and key in that Secret.
func (s *Scenario) ServingPair() (tls.Certificate, error) {
	data := s.IssuedTLS().Data
	return tls.X509KeyPair(data["tls.crt"], data["tls.key"])
}

// FollowSecret makes the webhook serve each new certificate at once, which is
// the hardest case for the order of a renewal. It returns how often it has.
func (s *Scenario) FollowSecret(webhook *Webhook) func() int64 {
	var served *x509.Certificate
	var switches atomic.Int64
	s.Every(10*time.Millisecond, func() {
		if pair, err := s.ServingPair(); err == nil && !pair.Leaf.Equal(served) {
			webhook.Serve(pair)
			served = pair.Leaf
			switches.Add(1)
		}
	})
	return switches.Load
}

// Data returns that of a ConfigMap or Secret of the app.
func (s *Scenario) Data(kind *target.Kind, name string) map[string]string {
	key, configMap, secret := client.ObjectKey{Namespace: s.Namespace, Name: name}, corev1.ConfigMap{}, corev1.Secret{}
	if kind == target.ConfigMap {
		s.Expect(s.Cluster.Get(s.Ctx, key, &configMap)).To(gomega.Succeed())
		return configMap.Data
	}
	s.Expect(s.Cluster.Get(s.Ctx, key, &secret)).To(gomega.Succeed())
	data := map[string]string{}
	for key, value := range secret.Data {
		data[key] = string(value)
	}
	return data
}

// AwaitKey waits until the key ca.crt of a ConfigMap or Secret holds the value.
func (s *Scenario) AwaitKey(kind *target.Kind, name, value string) {
	s.T.Helper()
	s.Eventually(s.Data).WithArguments(kind, name).Should(gomega.HaveKeyWithValue("ca.crt", value))
}
