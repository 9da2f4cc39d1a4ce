//! Tasks. Each has an owner and stops when that owner drops it, so a node leaves none behind.

use std::cell::Cell;
use std::pin::Pin;
use std::task::{Context, Poll};

#[cfg(madsim)]
use madsim::task as backend;
#[cfg(not(madsim))]
use tokio::task as backend;

/// A running task. Awaiting it gives its output; dropping it cancels it.
#[must_use = "dropping a task cancels it"]
pub struct Task<T = ()> {
    handle: backend::JoinHandle<T>,
    /// A thread cannot be aborted; it watches this channel close instead.
    _cancel: Option<tokio::sync::oneshot::Sender<()>>,
}

impl<T> Task<T> {
    pub fn is_finished(&self) -> bool {
        self.handle.is_finished()
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.handle.abort();
    }
}

impl<T> Future for Task<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        match Pin::new(&mut self.handle).poll(context) {
            Poll::Ready(Ok(output)) => Poll::Ready(output),
            // Only a runtime that is shutting down cancels a task under its owner.
            Poll::Ready(Err(error)) if error.is_cancelled() => Poll::Pending,
            Poll::Ready(Err(error)) => panic!("a task failed: {error}"),
            Poll::Pending => Poll::Pending,
        }
    }
}

/// Starts a task that shares threads with the network. It must never compute for long.
#[track_caller]
pub fn spawn<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> Task<T> {
    Task { handle: backend::spawn(future), _cancel: None }
}

thread_local! {
    static MAY_BLOCK: Cell<bool> = const { Cell::new(false) };
}

/// Whether the caller has a thread to itself, from [`spawn_dedicated`].
pub(crate) fn may_block() -> bool {
    MAY_BLOCK.get()
}

/// Starts a task with a thread to itself, for long computation and heavy disk work. Its disk calls
/// run directly on that thread. Cancellation takes effect at its next wait or [`yield_now`].
#[track_caller]
pub fn spawn_dedicated(future: impl Future<Output = ()> + Send + 'static) -> Task {
    #[cfg(madsim)]
    return spawn(future);
    #[cfg(not(madsim))]
    {
        let (cancel, cancelled) = tokio::sync::oneshot::channel();
        let runtime = tokio::runtime::Handle::current();
        let handle = backend::spawn_blocking(move || {
            MAY_BLOCK.set(true);
            runtime.block_on(async {
                tokio::select! {
                    biased;
                    _ = cancelled => {}
                    () = future => {}
                }
            });
            MAY_BLOCK.set(false);
        });
        Task { handle, _cancel: Some(cancel) }
    }
}

/// Runs `future` as by [`spawn_dedicated`] and waits for its output.
pub async fn offload<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> T {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    spawn_dedicated(async move { drop(sender.send(future.await)) }).await;
    receiver.await.expect("the task ran to its end")
}

/// Lets other tasks run.
pub async fn yield_now() {
    backend::yield_now().await;
}

/// A set of tasks that are cancelled together when it is dropped.
#[derive(Default)]
pub struct Tasks {
    running: Vec<Task>,
}

impl Tasks {
    #[track_caller]
    pub fn spawn(&mut self, future: impl Future<Output = ()> + Send + 'static) {
        self.adopt(spawn(future));
    }

    pub fn adopt(&mut self, task: Task) {
        // Reaping only when full keeps the cost constant per task.
        if self.running.len() == self.running.capacity() {
            self.running.retain(|task| !task.is_finished());
            self.running.reserve(self.running.len());
        }
        self.running.push(task);
    }
}
