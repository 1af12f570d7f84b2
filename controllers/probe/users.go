package probe

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"cagraft.dev/cagraft/internal/injection"
	"cagraft.dev/cagraft/internal/target"
)

// users is an index of the injections whose slots call each address. The zero value is empty.
type users struct {
	mu        sync.Mutex
	addresses map[injection.Key]sets.Set[target.Address]
	byAddress map[target.Address]map[injection.Key]*user
}

type user struct {
	interval time.Duration
	// waiting is set until it is told of a further probe, whatever that finds.
	waiting bool
}

// set replaces the addresses of an injection, and returns those that it has gained or given up.
func (u *users) set(key injection.Key, addresses sets.Set[target.Address], interval time.Duration) sets.Set[target.Address] {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.addresses == nil {
		u.addresses, u.byAddress = map[injection.Key]sets.Set[target.Address]{}, map[target.Address]map[injection.Key]*user{}
	}
	changed := u.addresses[key].SymmetricDifference(addresses)
	for a := range changed.Difference(addresses) {
		if delete(u.byAddress[a], key); len(u.byAddress[a]) == 0 {
			delete(u.byAddress, a)
		}
	}
	for a := range addresses {
		if u.byAddress[a] == nil {
			u.byAddress[a] = map[injection.Key]*user{}
		}
		if u.byAddress[a][key] == nil {
			u.byAddress[a][key] = &user{waiting: true}
		}
		u.byAddress[a][key].interval = interval
	}
	if u.addresses[key] = addresses; len(addresses) == 0 {
		delete(u.addresses, key)
	}
	return changed
}

func (u *users) wait(key injection.Key, a target.Address) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if user := u.byAddress[a][key]; user != nil {
		user.waiting = true
	}
}

// take returns the users of an address as they are, and ends their waiting.
func (u *users) take(a target.Address) map[injection.Key]user {
	u.mu.Lock()
	defer u.mu.Unlock()
	taken := map[injection.Key]user{}
	for key, user := range u.byAddress[a] {
		taken[key], user.waiting = *user, false
	}
	return taken
}

func (u *users) addressesThat(match func(target.Address) bool) (addresses []target.Address) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for a := range u.byAddress {
		if match(a) {
			addresses = append(addresses, a)
		}
	}
	return addresses
}
