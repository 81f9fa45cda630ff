//! The way out: a query's results, and the handles that read them.

mod handler;
mod outlet;
mod running;

pub use handler::Handler;
pub(crate) use outlet::Outlet;
pub use running::{Progress, Running};
