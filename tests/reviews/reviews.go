// Package reviews answers the calls of an API server. It is apart from the kit, since envtest cannot start in an image without /tmp.
package reviews

import (
	"encoding/json"
	"net/http"
	"sync/atomic"

	admissionv1 "k8s.io/api/admission/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Denial is the message of /deny.
const Denial = "frozen by the platform team"

// Answers counts the calls that it has answered.
type Answers struct {
	Admissions, Conversions atomic.Int64
	patch                   atomic.Pointer[string]
	moves                   atomic.Pointer[Moves]
}

// Handler admits everything at /admit and nothing at /deny, patches at /mutate, converts at /convert,
// has an empty aggregated API, and hangs at /hang until stop is closed.
func (a *Answers) Handler(stop <-chan struct{}) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /admit", review(a.admit))
	mux.Handle("POST /deny", review(func(r *admissionv1.AdmissionReview) error {
		r.Request, r.Response = nil, &admissionv1.AdmissionResponse{UID: r.Request.UID, Result: &metav1.Status{Message: Denial}}
		return nil
	}))
	mux.Handle("POST /mutate", review(func(r *admissionv1.AdmissionReview) error {
		r.Request, r.Response = nil, &admissionv1.AdmissionResponse{
			UID: r.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch), Patch: []byte(*a.patch.Load()),
		}
		return nil
	}))
	mux.HandleFunc("GET /apis/{group}/v1", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(metav1.APIResourceList{GroupVersion: r.PathValue("group") + "/v1"}) // the API server reports a cut reply
	})
	mux.Handle("POST /convert", review(a.convert))
	mux.Handle("POST /hang", review(func(*admissionv1.AdmissionReview) error {
		<-stop
		return http.ErrServerClosed
	}))

	return mux
}

// Mutate sets the JSON patch that /mutate answers with.
func (a *Answers) Mutate(patch string) { a.patch.Store(&patch) }

func (a *Answers) admit(r *admissionv1.AdmissionReview) error {
	a.Admissions.Add(1)
	r.Request, r.Response = nil, &admissionv1.AdmissionResponse{UID: r.Request.UID, Allowed: true}
	return nil
}

func (a *Answers) convert(r *apiextensionsv1.ConversionReview) error {
	a.Conversions.Add(1)
	response := &apiextensionsv1.ConversionResponse{UID: r.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	for _, raw := range r.Request.Objects {
		u := &unstructured.Unstructured{}
		if err := u.UnmarshalJSON(raw.Raw); err != nil {
			return err
		}
		if moves := a.moves.Load(); moves != nil {
			if err := moves.apply(u, r.Request.DesiredAPIVersion); err != nil {
				return err
			}
		}
		u.SetAPIVersion(r.Request.DesiredAPIVersion)
		response.ConvertedObjects = append(response.ConvertedObjects, runtime.RawExtension{Object: u})
	}
	r.Request, r.Response = nil, response
	return nil
}

func review[T any](answer func(*T) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body T
		err := json.NewDecoder(r.Body).Decode(&body)
		if err == nil {
			err = answer(&body)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(body) // the API server reports a cut reply
	}
}
