//! Results given to a function.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use cep_dsl::Data;
use tokio::task::JoinHandle;

use super::{Progress, Running};
use crate::Error;
use crate::deployment::Deployment;
use crate::error::panic_message;

/// A query whose results go to a function. Dropping this leaves it running.
pub struct Handler {
    query: Arc<Deployment>,
    task: JoinHandle<Result<(), Error>>,
}

impl Handler {
    pub(super) fn spawn<T: Data>(
        mut running: Running<T>,
        mut on_result: impl FnMut(T) + Send + 'static,
    ) -> Self {
        let query = running.query.clone();
        let task = query.cluster.tokio.spawn(async move {
            while let Some(batch) = running.next_batch().await {
                let (results, on_result) = (batch?.into_iter(), &mut on_result);
                if let Err(panic) =
                    std::panic::catch_unwind(AssertUnwindSafe(|| results.for_each(on_result)))
                {
                    let cause = format!("panicked: {}", panic_message(&*panic));
                    let error = Error::Operator { operator: "handler".into(), cause };
                    running.query.end(Err(error.clone()));
                    return Err(error);
                }
                tokio::task::consume_budget().await;
            }
            Ok(())
        });
        Self { query, task }
    }

    /// Waits until the query has ended and every result has been handled.
    pub async fn finish(self) -> Result<(), Error> {
        self.task.await.unwrap_or(Err(Error::Stopped))
    }

    /// See [`Running::stop`]. The remaining results are handled first.
    pub async fn stop(self) -> Result<(), Error> {
        self.query.drain();
        self.finish().await
    }

    /// See [`Running::progress`].
    pub fn progress(&self) -> Progress {
        Progress(self.query.clone())
    }
}
