/* The call stacks of all lanes of all inputs, merged from the outermost frame inward. */
#pragma once

#include "analyze/strands.h"

/* What makes a frame the same in another process, where the addresses differ. */
struct site {
	const char *function, *file, *module;
	uint64_t line;
	struct maybe offset; /* in the module */
	const char *note;    /* that a lane is inactive, or why the stacks below end early */
};

/* Who passes through a node, or has a stack. */
struct crowd {
	int64_t threads, lanes;
	range_list ranks;
	const struct actor *last_member;
};

struct tree_node {
	struct site site;
	struct crowd crowd;
	struct tree_node *parent, *same_hash;
	struct stack *stack; /* that ends here; or NULL */
	/* These are set once the tree is arranged. */
	int64_t id, depth;
	uint32_t children;
	bool is_last_child;
	uint32_t repeats; /* the length of the plain recursion that starts here; 0 further in */
	const struct tree_node *branch; /* the nearest with siblings, of itself and its ancestors */
};

struct stack {
	int64_t id;
	struct tree_node *innermost;
	struct crowd crowd;
};

struct call_tree {
	enum detail detail;
	struct tree_node root; /* stands for no frame */
	ARRAY(struct tree_node *) nodes;
	ARRAY(struct stack *) stacks;
	struct map by_hash;
	bool threads_unknown; /* nodes were joined that may have shared a thread */
	struct arena arena;
};

/* The node for a site below `parent`, after cutting the site to the tree's detail. */
struct tree_node *call_tree_child(struct call_tree *tree, struct tree_node *parent,
				  struct site site);
struct stack *call_tree_stack(struct call_tree *tree, struct tree_node *innermost);
/* For after the last stack. Puts the nodes in the order of a drawing, the rarest branch first. */
void call_tree_arrange(struct call_tree *tree);

void call_tree_destroy(struct call_tree *tree);

bool site_equal(const struct site *a, const struct site *b);
/* Appends its line of a stack's text, for a run of `repeats` such frames. */
void site_describe(struct buffer *out, const struct site *site, enum detail detail, size_t repeats);
