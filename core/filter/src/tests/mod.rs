//! Tables of cases.

mod filters;
mod plans;
mod regexes;
