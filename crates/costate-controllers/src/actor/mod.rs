//! The action networks that a critic improves one step at a time.
