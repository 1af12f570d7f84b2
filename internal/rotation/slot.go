package rotation

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"cagraft.dev/cagraft/internal/target"
)

// Slot is a slot, and the target that has it.
type Slot struct {
	Target *target.Target
	target.Slot
	// Former is a value that was taken out of it just now.
	Former string
}

// hash stands for the slot in the status, where its full name would not fit.
func (s Slot) hash() string {
	sum := sha256.Sum256([]byte(s.Target.Ref().String() + "/" + s.Name))
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}

// slotID identifies a slot. It changes when the target is recreated or the slot calls another server, because the
// slot may then hold a new CA to adopt.
type slotID struct {
	target       types.UID
	name, server string
}

func (s Slot) id() slotID { return slotID{s.Target.UID, s.Name, s.Server()} }

// SlotSet is a set of slots, without their contents.
type SlotSet map[slotID]struct{}

// SetOf never returns nil.
func SetOf(slots []Slot) SlotSet {
	set := make(SlotSet, len(slots))
	for _, s := range slots {
		set[s.id()] = struct{}{}
	}
	return set
}

// Has reports whether the slot is in the set.
func (set SlotSet) Has(s Slot) bool {
	_, has := set[s.id()]
	return has
}

// digestOf does not depend on the order of the slots.
func digestOf(slots []Slot) string {
	var all [8]byte
	for _, s := range slots {
		sum := sha256.Sum256(fmt.Append(nil, s.id()))
		for i := range all {
			all[i] ^= sum[i]
		}
	}
	return fmt.Sprintf("%x", all)
}
