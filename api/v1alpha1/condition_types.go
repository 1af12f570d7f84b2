package v1alpha1

// OwnershipReleasedCondition is True when no field manager's claim would stop
// the deployer from removing a selected slot. It does not affect Ready.
const OwnershipReleasedCondition = "OwnershipReleased"

// ContestedCondition is present, and True, while another writer keeps undoing cagraft's writes. Ready
// stays True unless cagraft has to delay its repairs.
const ContestedCondition = "Contested"

// GuardedCondition is present with --guard, and True when the API server keeps
// the bundle of each slot against other writers. It does not affect Ready.
const GuardedCondition = "Guarded"

// VerifiedCondition tells whether each slot's bundle verifies the certificate of the server that the
// slot calls. It does not affect Ready.
const VerifiedCondition = "Verified"

// StorageMigratedCondition is present if a CRD is selected, and False while objects
// may be stored in a version other than its storage version. It does not affect Ready.
const StorageMigratedCondition = "StorageMigrated"

// Reasons of the StorageMigrated condition, and of the events on a CRD.
const (
	MigratedReason         = "Migrated"
	OldStoredVersionReason = "OldStoredVersion"
	MigrationFailedReason  = "MigrationFailed"
)

// The annotations of a CRD that concern its stored versions.
const (
	// ConversionAnnotation is written by cagraft. It lists the versions that lose fields without the
	// conversion webhook.
	ConversionAnnotation = "cagraft.dev/conversion"
	// AllowLossyDropAnnotation lets a manifest drop the conversion webhook even though objects lose
	// fields.
	AllowLossyDropAnnotation = "cagraft.dev/allow-lossy-conversion-drop"
	// AllowLossyMigrationAnnotation lets a migration make the loss of fields final.
	AllowLossyMigrationAnnotation = "cagraft.dev/allow-lossy-migration"
)

// InjectedByAnnotation has the mark of each slot of a target that cagraft serves, or has served.
const InjectedByAnnotation = "cagraft.dev/injected-by"

// OverriddenAnnotation has what a target's deployer last wrote into the slots that hold cagraft's bundle.
const OverriddenAnnotation = "cagraft.dev/overridden"

// InjectKeyLabel allows a ConfigMap or Secret to be a target. Its value is the key that gets the
// bundle.
const InjectKeyLabel = "cagraft.dev/inject-key"

// Reasons of the Guarded condition.
const (
	PolicyInEffectReason    = "PolicyInEffect"
	PolicyNotInEffectReason = "PolicyNotInEffect"
	NotMarkedReason         = "NotMarked"
	ProbeFailedReason       = "ProbeFailed"
)

// Reasons of the Verified condition. The first two are for True, the last is for Unknown, and the others are for False.
const (
	ServersTrustedReason     = "ServersTrusted"
	CertificateTrustedReason = "CertificateTrusted"
	UnknownAuthorityReason   = "UnknownAuthority"
	CertificateExpiredReason = "CertificateExpired"
	NameMismatchReason       = "NameMismatch"
	NoServerReason           = "NoServer"
	HandshakeFailedReason    = "HandshakeFailed"
	EndpointRefusesReason    = "EndpointRefuses"
	UnavailableReason        = "Unavailable"
	NoEvidenceReason         = "NoEvidence"
)

// Reasons of the Contested condition.
const (
	PlaceholderReason     = "Placeholder"
	InjectorRunningReason = "InjectorRunning"
	OverwrittenReason     = "Overwritten"
)

// Reasons of the Ready condition, beside Flux's Succeeded, Progressing and
// Suspended. A failed target has one of them too.
const (
	InvalidSpecReason     = "InvalidSpec"
	SourceNotFoundReason  = "SourceNotFound"
	InvalidBundleReason   = "InvalidBundle"
	TargetNotFoundReason  = "TargetNotFound"
	InvalidTargetReason   = "InvalidTarget"
	AccessDeniedReason    = "AccessDenied"
	ConflictReason        = "Conflict"
	InjectionFailedReason = "InjectionFailed"
)

// Reasons of the OwnershipReleased condition.
const (
	ReleasedReason  = "Released"
	ClaimHeldReason = "ClaimHeld"
	// WriteMayBlockReason is for a write mode whose short claims could cost the objects of a CRD.
	WriteMayBlockReason = "WriteMayBlock"
)

// Reasons of a skipped target.
const (
	NoConversionWebhookReason = "NoConversionWebhook"
	LocalAPIServiceReason     = "LocalAPIService"
	InsecureAPIServiceReason  = "InsecureAPIService"
	WebhookNotFoundReason     = "WebhookNotFound"
	NoSourcesReason           = "NoSources"
	TerminatingReason         = "Terminating"
)

// Reasons of events that repeat no condition.
const (
	BundleWarningReason = "BundleWarning"
	IssuedReason        = "Issued"
	RemovedReason       = "Removed"
	RepairedReason      = "Repaired"
	TookOverReason      = "TookOver"
)
