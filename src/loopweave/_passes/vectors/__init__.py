"""From scalar loops to vector code."""
