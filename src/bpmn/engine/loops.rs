//! Repeated activities. One token stands for the whole, and holds one more for each pass.

use rust_decimal::prelude::ToPrimitive;

use super::{EntryType, IncidentCode, Phase, Run, TokenId, Trouble, state::Progress};
use crate::bpmn::{
    Template, Value, Variables,
    model::{Each, Repeat},
};

const MAX_PARALLEL_PASSES: usize = 1000;
const MAX_SEQUENTIAL_PASSES: usize = 10_000;

impl Run<'_> {
    pub(super) fn plan_repetition(&self, id: TokenId, repeat: &Repeat) -> Result<Progress, Trouble> {
        match repeat {
            Repeat::Each(each) => self.plan_each(id, each),
            Repeat::While { condition, test_before, maximum } => {
                let runs =
                    !test_before || self.holds_with(id, condition.as_ref(), &counts(repeat, 0, 0))?.unwrap_or(true);
                Ok(Progress { total: if runs { maximum.unwrap_or(usize::MAX) } else { 0 }, ..Progress::default() })
            }
        }
    }

    fn plan_each(&self, id: TokenId, each: &Each) -> Result<Progress, Trouble> {
        let context = self.context(id);
        let items = match each.collection.as_ref().map(|collection| collection.value(&context)).transpose()? {
            None => Vec::new(),
            Some(Value::List(items)) => items,
            Some(other) => return Err(format!("the collection is {}, and not a list", other.kind()).into()),
        };
        let total = match each.count.as_ref().map(|count| count.value(&context)).transpose()? {
            None => items.len(),
            Some(count) => {
                let whole = count.decimal().filter(|count| count.is_integer()).and_then(|count| count.to_usize());
                whole.ok_or_else(|| {
                    format!("`loopCardinality` gives `{:.40}`, and not a whole number from 0", count.to_json())
                })?
            }
        };
        let most = if each.sequential { MAX_SEQUENTIAL_PASSES } else { MAX_PARALLEL_PASSES };
        if total > most {
            return Err(Trouble(IncidentCode::Limit, format!("it would run {total} times, and the most is {most}")));
        }
        if each.collection.is_some() && total > items.len() {
            return Err(format!("`loopCardinality` is {total}, but the collection has {} items", items.len()).into());
        }
        self.make_room(if each.sequential { 1 } else { total })?;
        let bytes = items.iter().map(Value::bytes).sum();
        self.make_room_for_bytes(bytes)?;
        Ok(Progress { total, completed: 0, items, bytes })
    }

    pub(super) fn begin_repetition(&mut self, id: TokenId, progress: Progress) {
        let Some(repeat) = &self.node(id).repeat else { return };
        let total = progress.total;
        self.token_mut(id).locals = counts(repeat, total, 0);
        self.turn(id, Phase::Repeating(progress));
        (0..if is_parallel(repeat) { total } else { total.min(1) })
            .for_each(|index| self.begin_iteration(id, repeat, index));
        self.leave_if_empty(Some(id));
    }

    fn begin_iteration(&mut self, whole: TokenId, repeat: &Repeat, index: usize) {
        let mut locals = Variables::new();
        if let (Repeat::Each(each), Phase::Repeating(progress)) = (repeat, &self.token(whole).phase) {
            locals.insert(each.index_variable.clone(), index.into());
            locals.extend(each.element_variable.clone().zip(progress.items.get(index).cloned()));
        }
        let pass = self.spawn(&self.node(whole).id, Some(whole), Phase::Starting);
        self.token_mut(pass).locals = locals;
    }

    pub(super) fn end_iteration(&mut self, pass: TokenId, whole: TokenId) -> Result<(), Trouble> {
        let (Some(repeat), Phase::Repeating(progress)) = (&self.node(whole).repeat, &self.token(whole).phase) else {
            return Ok(());
        };
        let (total, completed) = (progress.total, progress.completed + 1);
        let counts = counts(repeat, total, completed);
        let is_over = completed == total
            || match repeat {
                Repeat::Each(each) => self.holds_with(pass, each.until.as_ref(), &counts)?.unwrap_or(false),
                Repeat::While { condition, .. } => !self.holds_with(pass, condition.as_ref(), &counts)?.unwrap_or(true),
            };
        self.hand_over(pass);
        self.remove(pass, EntryType::Completed);
        let token = self.token_mut(whole);
        token.locals = counts;
        if let Phase::Repeating(progress) = &mut token.phase {
            progress.completed = completed;
        }
        if is_over {
            self.withdraw_inside(Some(whole));
            self.turn(whole, Phase::Leaving);
        } else if !is_parallel(repeat) {
            self.begin_iteration(whole, repeat, completed);
        }
        Ok(())
    }

    fn holds_with(
        &self,
        id: TokenId,
        condition: Option<&Template>,
        counts: &Variables,
    ) -> Result<Option<bool>, String> {
        let mut context = self.context(id);
        context.scopes.insert(0, counts);
        condition.map(|condition| condition.holds(&context)).transpose()
    }
}

fn is_parallel(repeat: &Repeat) -> bool {
    matches!(repeat, Repeat::Each(Each { sequential: false, .. }))
}

fn counts(repeat: &Repeat, total: usize, completed: usize) -> Variables {
    let active = if is_parallel(repeat) { total - completed } else { 1.min(total - completed) };
    let counts: &[_] = match repeat {
        Repeat::While { .. } => &[("loopCounter", completed)],
        Repeat::Each(_) => {
            &[("nrOfInstances", total), ("nrOfCompletedInstances", completed), ("nrOfActiveInstances", active)]
        }
    };
    counts.iter().map(|&(name, count)| (name.to_owned(), count.into())).collect()
}
