"""From hits to scored terms: votes, priors, groups, embeddings and the consensus."""
