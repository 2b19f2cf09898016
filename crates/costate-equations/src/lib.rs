//! Problem files to plants, with diagnostics that point at line and column.
