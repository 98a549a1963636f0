//! Arguments that hold secrets. They are stored encrypted, and only the attempt that needs them opens them.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Attempt;
use crate::secrets::Vault;

const PURPOSE: &str = "job arguments";

/// In hex.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SealedArgs(String);

#[derive(Serialize, Deserialize)]
struct Contents {
    args: Value,
    secrets: Vec<String>,
}

impl SealedArgs {
    pub fn new(vault: &Vault, args: Value, secrets: Vec<String>) -> Result<Self> {
        Ok(Self(hex::encode(vault.seal(PURPOSE, &serde_json::to_vec(&Contents { args, secrets })?)?)))
    }
}

impl Attempt {
    /// They are taken out of the overrides, which a job may hand on to jobs that have other arguments.
    pub(super) fn open_args(&mut self) -> Result<()> {
        let Some(SealedArgs(sealed)) = self.overrides.sealed_args.take() else { return Ok(()) };
        let contents: Contents = serde_json::from_slice(&self.queue.vault.open(PURPOSE, &hex::decode(sealed)?)?)?;
        self.args = serde_json::to_vec(&contents.args)?;
        self.variables = contents.secrets;
        Ok(())
    }
}
