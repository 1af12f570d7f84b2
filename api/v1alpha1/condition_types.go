package v1alpha1

// OwnershipReleasedCondition is True when no field manager's claim would stop
// the deployer from removing a selected slot. It does not affect Ready.
const OwnershipReleasedCondition = "OwnershipReleased"

// Reasons of the Ready condition, beside Flux's Succeeded, Progressing and
// Suspended. A failed target has one of them too.
const (
	InvalidSpecReason     = "InvalidSpec"
	SourceNotFoundReason  = "SourceNotFound"
	InvalidBundleReason   = "InvalidBundle"
	TargetNotFoundReason  = "TargetNotFound"
	AccessDeniedReason    = "AccessDenied"
	ConflictReason        = "Conflict"
	InjectionFailedReason = "InjectionFailed"
)

// Reasons of the OwnershipReleased condition.
const (
	ReleasedReason  = "Released"
	ClaimHeldReason = "ClaimHeld"
)

// Reasons of a skipped target.
const (
	NoConversionWebhookReason = "NoConversionWebhook"
	LocalAPIServiceReason     = "LocalAPIService"
	InsecureAPIServiceReason  = "InsecureAPIService"
	WebhookNotFoundReason     = "WebhookNotFound"
	TerminatingReason         = "Terminating"
)

// BundleWarningReason is the reason of the event about something that was
// left out of a bundle.
const BundleWarningReason = "BundleWarning"
