//! One statement for many requests: whatever arrives while a batch is at the database forms the next.

use anyhow::{Result, anyhow};
use futures_util::future::BoxFuture;
use sqlx::{PgConnection, PgPool};
use tokio::sync::{mpsc, oneshot};

const MAX_BATCH_ITEMS: usize = 256;

/// Answers each input, in order.
type Work<I, O> = for<'a> fn(&'a mut PgConnection, &'a [I]) -> BoxFuture<'a, Result<Vec<O>>>;

pub struct Batcher<I, O>(mpsc::Sender<(I, oneshot::Sender<Result<O>>)>);

impl<I: Send + Sync + 'static, O: Send + 'static> Batcher<I, O> {
    /// It has a connection of its own, so it never waits behind slow requests or jobs.
    pub fn start(main: &PgPool, work: Work<I, O>) -> Self {
        let pool = super::planned_once(main);
        let (sender, mut receiver) = mpsc::channel::<(I, oneshot::Sender<Result<O>>)>(MAX_BATCH_ITEMS);
        tokio::spawn(async move {
            let mut waiting = Vec::new();
            let mut held = None;
            while receiver.recv_many(&mut waiting, MAX_BATCH_ITEMS).await > 0 {
                let (inputs, askers): (Vec<I>, Vec<_>) = waiting.drain(..).unzip();
                let batch = async {
                    let mut connection = match held.take() {
                        Some(connection) => connection,
                        None => pool.acquire().await?,
                    };
                    let outputs = work(&mut connection, &inputs).await?;
                    // Giving it back costs a round trip, which is wasted while more is waiting.
                    held = (!receiver.is_empty()).then_some(connection);
                    anyhow::Ok(outputs)
                };
                match batch.await {
                    Ok(outputs) => {
                        askers.into_iter().zip(outputs).for_each(|(asker, output)| drop(asker.send(Ok(output))))
                    }
                    Err(error) => {
                        let unreachable = super::is_unreachable(&error);
                        let copy = || if unreachable { sqlx::Error::PoolTimedOut.into() } else { anyhow!("{error:#}") };
                        askers.into_iter().for_each(|asker| drop(asker.send(Err(copy()))));
                    }
                }
            }
        });
        Self(sender)
    }

    /// The input must be one that cannot fail by itself, since it shares its batch's fate.
    pub async fn ask(&self, input: I) -> Result<O> {
        let (asker, answer) = oneshot::channel();
        self.0.send((input, asker)).await.map_err(|_| anyhow!("the server is stopping"))?;
        answer.await?
    }
}
