//! One statement for many requests: whatever arrives while a batch is at the database forms the next.

use anyhow::{Result, anyhow};
use futures_util::future::BoxFuture;
use sqlx::PgConnection;
use tokio::sync::{mpsc, oneshot};

use super::{Pool, quick};
use crate::shares::Tenant;

const MAX_BATCH_ITEMS: usize = 256;
/// No organization has this number.
const ALL_BATCHES: Tenant = Tenant(-1);

/// Answers each input, in order.
type Work<I, O> = for<'a> fn(&'a mut PgConnection, &'a [I]) -> BoxFuture<'a, Result<Vec<O>>>;

enum Answer<I, O> {
    Done(Result<O>),
    /// Some input of its batch met a lock.
    Blocked(I),
}

pub struct Batcher<I, O> {
    sender: mpsc::Sender<(I, oneshot::Sender<Answer<I, O>>)>,
    work: Work<I, O>,
}

impl<I: Send + Sync + 'static, O: Send + 'static> Batcher<I, O> {
    /// For reads, on quick connections, which wait behind no slow request or job.
    pub fn reading(pool: &Pool, work: Work<I, O>) -> Self {
        Self::start(pool.quick(), None, work)
    }

    /// For small writes, on quick connections too. Each batch is one transaction.
    pub fn writing(pool: &Pool, work: Work<I, O>) -> Self {
        Self::start(pool.quick(), Some("begin"), work)
    }

    /// For writes that would keep a quick connection from heartbeats and claims. All such batches have one share.
    pub fn writing_much(pool: &Pool, work: Work<I, O>) -> Self {
        const BEGIN: &str = concat!("begin; ", quick!("set local"));
        Self::start(pool.of(ALL_BATCHES), Some(BEGIN), work)
    }

    fn start(pool: Pool, begin: Option<&'static str>, work: Work<I, O>) -> Self {
        let (sender, mut receiver) = mpsc::channel(MAX_BATCH_ITEMS);
        tokio::spawn(async move {
            let mut waiting = Vec::new();
            while receiver.recv_many(&mut waiting, MAX_BATCH_ITEMS).await > 0 {
                let (inputs, askers): (Vec<I>, Vec<oneshot::Sender<_>>) = waiting.drain(..).unzip();
                for (asker, answer) in askers.into_iter().zip(answers(&pool, begin, work, inputs).await) {
                    let _ = asker.send(answer);
                }
            }
        });
        Self { sender, work }
    }

    /// The input must be one that cannot fail by itself, since it shares its batch's fate. If its batch meets a lock,
    /// it goes alone through `own`, so that only the inputs that must wait do.
    pub async fn ask(&self, own: &Pool, input: I) -> Result<O> {
        let (asker, answer) = oneshot::channel();
        self.sender.send((input, asker)).await.map_err(|_| anyhow!("the server is stopping"))?;
        match answer.await? {
            Answer::Done(output) => output,
            Answer::Blocked(input) => Box::pin(self.alone(own, input)).await,
        }
    }

    async fn alone(&self, own: &Pool, input: I) -> Result<O> {
        let mut tx = own.begin().await?;
        let output = (self.work)(&mut tx, &[input]).await?.remove(0);
        tx.commit().await?;
        Ok(output)
    }
}

async fn answers<I, O>(
    pool: &Pool,
    begin: Option<&'static str>,
    work: Work<I, O>,
    inputs: Vec<I>,
) -> Vec<Answer<I, O>> {
    let worked = async {
        let Some(begin) = begin else {
            let mut connection = pool.acquire().await?;
            return work(&mut connection, &inputs).await.inspect(|_| connection.release());
        };
        let mut tx = pool.begin_with(begin).await?;
        let outputs = work(&mut tx, &inputs).await?;
        Ok(tx.commit().await.map(|()| outputs)?)
    };
    match worked.await {
        Ok(outputs) => outputs.into_iter().map(|output| Answer::Done(Ok(output))).collect(),
        Err(error) if super::is_blocked(&error) => inputs.into_iter().map(Answer::Blocked).collect(),
        Err(error) => {
            let is_unreachable = super::is_unreachable(&error);
            let copy = || if is_unreachable { sqlx::Error::PoolTimedOut.into() } else { anyhow!("{error:#}") };
            inputs.iter().map(|_| Answer::Done(Err(copy()))).collect()
        }
    }
}
