//! Rows, cells and numbers of text files as loggers, scripts and spreadsheets save them.
//!
//! Logs, tables and recorded references are all read through this crate, so they take the same forms.
//!
//! ```
//! use costate_sheets::{Decimal, Rows, find_header};
//!
//! let mut rows = Rows::new(b"Time (s);Flow [l/min]\r\n0;1.234,5\r\n", b';');
//! assert!(rows.advance());
//! assert_eq!(find_header(&rows.headers(), "flow"), [1]);
//! assert!(rows.advance());
//! assert_eq!((rows.line(), Decimal::Comma.parse(&rows.cell(1))), (2, Some(1234.5)));
//! ```

mod header;
mod number;
mod rows;

pub use header::{find_header, folded, split_unit};
pub use number::{Decimal, is_blank};
pub use rows::{Rows, SEPARATORS};
