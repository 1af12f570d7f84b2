package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"cagraft.dev/cagraft/internal/migration"
)

const migrateStorageFlag = "migrate-storage"

// migrationFlags are those of a storage migration, by the controller or by check.
type migrationFlags struct {
	groups []string
	delay  time.Duration
}

func (f *migrationFlags) bind(flags *pflag.FlagSet, usage string) {
	flags.StringSliceVar(&f.groups, migrateStorageFlag, nil, usage)
	flags.DurationVar(&f.delay, migrateStorageFlag+"-after", migration.DefaultDelay,
		"How long a CRD's storage version must stay unchanged before its objects are migrated. The wait lets every API server switch to the new version.")
}

// validate also accepts the special values, such as * for all groups.
func (f *migrationFlags) validate(special ...string) error {
	if f.delay < 0 {
		return fmt.Errorf("--migrate-storage-after is %s; set it to 0s or more", f.delay)
	}
	for i, group := range f.groups {
		group = strings.TrimSpace(group)
		f.groups[i] = group
		isGroup := strings.Contains(group, ".") && len(validation.IsDNS1123Subdomain(group)) == 0
		if !isGroup && !slices.Contains(special, group) {
			return fmt.Errorf("--migrate-storage has %q, which is not the API group of a CRD; give a group such as cert-manager.io, without a version", group)
		}
	}
	return nil
}
