package tree

// A Builder grows a profile from stacks and samples. The zero value is ready
// to use.
type Builder struct {
	profile  *Profile
	children map[edge]*Node
}

type edge struct {
	parent *Node
	frame  Frame
}

// Profile returns the profile being built.
func (b *Builder) Profile() *Profile {
	if b.profile == nil {
		b.profile = &Profile{Root: &Node{Frame: Frame{Name: RootName}}}
		b.children = map[edge]*Node{}
	}
	return b.profile
}

// Node returns the node at the end of a stack, which runs from the outermost
// caller inward, and adds the nodes that are missing.
func (b *Builder) Node(stack []Frame) *Node {
	node := b.Profile().Root
	for _, frame := range stack {
		node = b.child(node, frame)
	}
	return node
}

func (b *Builder) child(parent *Node, frame Frame) *Node {
	node := b.children[edge{parent, frame}]
	if node == nil {
		node = &Node{Frame: frame}
		b.children[edge{parent, frame}] = node
		parent.Children = append(parent.Children, node)
	}
	return node
}

// Add appends a sample, and adds it to its node, which must come from Node.
func (b *Builder) Add(s Sample) {
	s.Node.Self = s.Node.Self.Add(s.Estimate)
	b.profile.Samples = append(b.profile.Samples, s)
}
