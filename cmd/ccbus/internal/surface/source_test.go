package surface

import (
	"go/constant"
	"go/types"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

// source has the types of the packages that users rely on, by folder.
type source map[string]*types.Package

func loadPackages(t *testing.T) source {
	loaded, err := packages.Load(&packages.Config{Dir: *module, Mode: packages.NeedName | packages.NeedTypes}, "./bus", "./bus/hub", "./bus/internal/...")
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("load the packages: %v", err)
	}
	s := source{}
	for _, p := range loaded {
		s[strings.TrimPrefix(p.PkgPath, ownModule)] = p.Types
	}
	return s
}

func exported(p *types.Package) (objects []types.Object) {
	for _, name := range p.Scope().Names() {
		if object := p.Scope().Lookup(name); object.Exported() {
			objects = append(objects, object)
		}
	}
	return objects
}

// spell writes a type as a user of package bus would. Where a type is declared, and what its parameters
// are called, makes no difference to that user.
func (s source) spell(typ types.Type) string {
	tuple := func(vars *types.Tuple) string {
		var each []string
		for v := range vars.Variables() {
			each = append(each, s.spell(v.Type()))
		}
		return "(" + strings.Join(each, ", ") + ")"
	}
	switch typ := types.Unalias(typ).(type) {
	case *types.Named:
		for _, object := range exported(s["bus"]) {
			if _, isType := object.(*types.TypeName); isType && types.Identical(object.Type(), typ) {
				return object.Name()
			}
		}
	case *types.Pointer:
		return "*" + s.spell(typ.Elem())
	case *types.Slice:
		return "[]" + s.spell(typ.Elem())
	case *types.Map:
		return "map[" + s.spell(typ.Key()) + "]" + s.spell(typ.Elem())
	case *types.Signature:
		text := "func" + tuple(typ.Params()) + " " + tuple(typ.Results())
		if typ.Variadic() {
			return "variadic " + text
		}
		return text
	}
	return types.TypeString(typ, (*types.Package).Name)
}

// declarations lists package bus. An alias has the fields and methods of the type that it stands for.
func (s source) declarations(_ *testing.T, l list) {
	for _, object := range exported(s["bus"]) {
		name, typ := "bus."+object.Name(), object.Type()
		switch object := object.(type) {
		case *types.Const:
			l.add(name, "const", s.spell(typ), "=", object.Val().ExactString())
		case *types.Var:
			l.add(name, "var", s.spell(typ))
		case *types.Func:
			l.add(name, s.spell(typ))
		case *types.TypeName:
			s.members(l, name, typ)
		}
	}
}

func (s source) members(l list, name string, typ types.Type) {
	if types.Comparable(typ) {
		l.add(name, "comparable")
	}
	if fields, ok := typ.Underlying().(*types.Struct); !ok {
		l.add(name, "type", s.spell(typ.Underlying()))
	} else {
		l.add(name, "type struct")
		for field := range fields.Fields() {
			if field.Exported() {
				l.add(name+"."+field.Name(), "field", s.spell(field.Type()))
			}
			if field.Exported() && field.Embedded() {
				l.add(name+"."+field.Name(), "embedded")
			}
		}
	}
	for receiver, typ := range map[string]types.Type{"value": typ, "pointer": types.NewPointer(typ)} {
		for method := range types.NewMethodSet(typ).Methods() {
			// The methods that an embedded time.Time brings are Go's to keep.
			if f := method.Obj(); f.Exported() && f.Pkg() != nil && strings.HasPrefix(f.Pkg().Path(), ownModule) {
				l.add(name+"."+f.Name(), receiver, "method", s.spell(method.Type()))
			}
		}
	}
}

// jsonFields lists the fields of the API's requests and answers, and of what the hub's commands print.
func (s source) jsonFields(_ *testing.T, l list) {
	var add func(owner string, typ types.Type)
	add = func(owner string, typ types.Type) {
		fields, _ := typ.Underlying().(*types.Struct)
		for i := 0; fields != nil && i < fields.NumFields(); i++ {
			tag, tagged := reflect.StructTag(fields.Tag(i)).Lookup("json")
			key, options, _ := strings.Cut(tag, ",")
			if key == "" && fields.Field(i).Embedded() {
				add(owner, fields.Field(i).Type())
			} else if tagged && key != "-" {
				name := owner + "." + key
				if l.add(name); !strings.Contains(options, "omit") {
					l.add(name, "always present")
				}
			}
		}
	}
	for folder, prefix := range map[string]string{"bus": "", "bus/hub": "hub."} {
		for _, object := range exported(s[folder]) {
			if _, isType := object.(*types.TypeName); isType {
				add(prefix+object.Name(), object.Type())
			}
		}
	}
}

// natsNames lists the headers, the streams and the starts of subjects, a hub's too.
func (s source) natsNames(_ *testing.T, l list) {
	natsName := regexp.MustCompile(`^(ccbus\.|CCBUS_|Ccbus-)`)
	for folder, p := range s {
		for _, object := range exported(p) {
			c, ok := object.(*types.Const)
			if ok && within(folder, "bus/internal") && c.Val().Kind() == constant.String && natsName.MatchString(constant.StringVal(c.Val())) {
				l.add(constant.StringVal(c.Val()))
			}
		}
	}
}
