//! The typed SSA graph, with its rewriter, verifier and text form.
