package space

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// The knobs that code outside their engine must recognise. Library and Fabric never carry a prefix; find the others by their role.
const (
	Library   Name = "mpi"
	Fabric    Name = "fabric"
	Transport Name = "transport"
	Rails     Name = "rails"
	Wait      Name = "wait"
	Progress  Name = "progress"
)

// Is reports whether the knob has a role, whichever library's it is.
func (k Knob) Is(role Name) bool { return cmp.Or(k.Role, k.Name) == role }

// WithRole returns the knobs that have one of the roles: one for each library that has such a knob.
func (s Space) WithRole(roles ...Name) Space {
	return slices.DeleteFunc(slices.Clone(s), func(k Knob) bool { return !slices.ContainsFunc(roles, k.Is) })
}

// UnmarshalJSON also derives the roles that older studies did not store.
func (s *Space) UnmarshalJSON(text []byte) error {
	if err := json.Unmarshal(text, (*[]Knob)(s)); err != nil {
		return err
	}
	libraries, _ := s.Find(Library)
	for i, k := range *s {
		for _, label := range libraries.Values {
			if role, prefixed := strings.CutPrefix(string(k.Name), string(label)+"."); prefixed && k.Role == "" {
				(*s)[i].Role = Name(role)
			}
		}
	}
	return nil
}
