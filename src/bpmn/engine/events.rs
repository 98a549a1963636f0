//! Timers, messages, errors and termination.

use chrono::TimeDelta;

use super::{EntryType, IncidentCode, Phase, Refusal, Run, TokenId, Trouble};
use crate::bpmn::{
    Variables,
    model::{Extent, Kind, NodeIndex, Repeat, Trigger},
    timers::Alarm,
};

/// A shorter wait does not renew the budget of steps, or a timer of zero would hide a tight loop.
const SHORTEST_REST: TimeDelta = TimeDelta::seconds(1);

impl Run<'_> {
    /// `None` for a cycle whose times have all passed.
    pub(super) fn wait_for(&self, id: TokenId, trigger: &Trigger) -> Result<Option<Phase>, Trouble> {
        Ok(match trigger {
            Trigger::Message(name) => Some(Phase::Message(name.clone())),
            Trigger::Timer(kind, template) => {
                let alarm = Alarm::set(*kind, &template.text(&self.context(id))?, self.setting.now, self.setting.zone);
                alarm.map_err(|message| Trouble(IncidentCode::Timer, message))?.map(Phase::Timer)
            }
        })
    }

    /// What each of these events would wait for, on behalf of a token.
    pub(super) fn watchers(
        &self,
        host: TokenId,
        events: impl Iterator<Item = NodeIndex>,
    ) -> Result<Vec<(NodeIndex, Phase)>, Trouble> {
        let mut watchers = Vec::new();
        for event in events {
            let phase = match &self.process.nodes[event].kind {
                Kind::Boundary { trigger, .. } => self.wait_for(host, trigger)?,
                Kind::Catch(trigger) => {
                    self.wait_for(host, trigger)?.or(Some(Phase::Timer(Alarm::at(self.setting.now))))
                }
                _ => None,
            };
            watchers.extend(phase.map(|phase| (event, phase)));
        }
        self.make_room(watchers.len())?;
        Ok(watchers)
    }

    pub(super) fn watch(&mut self, host: TokenId, watchers: Vec<(NodeIndex, Phase)>) {
        for (event, phase) in watchers {
            let watcher = self.spawn(&self.process.nodes[event].id, self.token(host).parent, phase);
            self.token_mut(watcher).host = Some(host);
        }
    }

    pub(super) fn ring(&mut self, id: TokenId) -> Result<(), Refusal> {
        let Some(Phase::Timer(alarm)) = self.state.phase(id) else { return Err(Refusal::NotWaiting) };
        let (next, node) = (alarm.next(self.setting.now, self.setting.zone), self.node(id));
        if alarm.due - self.token(id).since.min(self.setting.now) >= SHORTEST_REST || next.is_some() {
            self.state.steps_without_rest = 0;
        }
        self.trigger(id);
        // Each firing of a cycle is a token of its own, so that no job can ring it twice.
        if let Some(host) = self.state.tokens.get(&id).and_then(|watcher| watcher.host) {
            self.state.tokens.remove(&id);
            self.watch(host, Vec::from_iter(next.map(|next| (self.process.by_id[&node.id], Phase::Timer(next)))));
        }
        Ok(())
    }

    /// It goes to the token that has waited longest.
    pub(super) fn take_message(&mut self, name: &str, variables: Variables) -> Result<(), Refusal> {
        let (id, _) = self.state.messages().find(|(_, awaited)| *awaited == name).ok_or(Refusal::NotWaiting)?;
        self.check_given_variables(id, &variables, &[])?;
        self.note(EntryType::MessageReceived, id).name = Some(name.to_owned());
        self.set(Some(id), variables);
        self.state.steps_without_rest = 0;
        self.trigger(id);
        Ok(())
    }

    fn trigger(&mut self, id: TokenId) {
        let (node, scope) = (self.node(id), self.token(id).parent);
        let Some(host) = self.token(id).host else { return self.turn(id, Phase::Leaving) };
        match node.kind {
            Kind::Boundary { interrupts: false, .. } => {}
            Kind::Boundary { .. } => drop(self.remove(host, EntryType::Withdrawn)),
            _ => {
                let mut ways = self.node(host).outgoing.iter().map(|&flow| &self.process.flows[flow]);
                let way = ways.find(|flow| self.process.nodes[flow.target].id == node.id);
                self.remove(host, EntryType::Completed);
                way.into_iter().for_each(|flow| self.note_flow(flow));
            }
        }
        self.spawn(&node.id, scope, Phase::Leaving);
    }

    /// The search goes outwards. On one activity, the error's own code beats a catcher of all.
    pub(super) fn throw(&mut self, id: TokenId, code: Option<&str>, detail: Option<String>) -> Result<(), Trouble> {
        let catcher_on = |activity: TokenId| {
            let boundaries = self.node(activity).boundaries.iter().map(|&boundary| &self.process.nodes[boundary]);
            let fitting = boundaries.filter_map(|boundary| match &boundary.kind {
                Kind::ErrorBoundary { code: caught, variable }
                    if caught.is_none() || code.is_none() || caught.as_deref() == code =>
                {
                    Some((caught.as_deref() != code, activity, boundary, variable))
                }
                _ => None,
            });
            fitting.min_by_key(|(is_general, ..)| *is_general)
        };
        let found =
            self.state.outwards(id).filter(|&token| self.state.repetition_of(token).is_none()).find_map(catcher_on);
        let Some((_, activity, boundary, variable)) = found else {
            let detail = detail.map(|detail| format!(": {detail}")).unwrap_or_default();
            let message = format!("nothing catches the error {}{detail}", code.unwrap_or("with no code"));
            return Err(Trouble(IncidentCode::UncaughtError, message));
        };
        let entry = self.note(EntryType::ErrorThrown, id);
        (entry.name, entry.detail) = (code.map(str::to_owned), detail);
        self.hand_over_to(self.token(activity).parent, id);
        let scope = self.remove(activity, EntryType::Withdrawn);
        let caught = self.spawn(&boundary.id, scope, Phase::Leaving);
        self.set(Some(caught), variable.iter().map(|name| (name.clone(), code.into())).collect());
        Ok(())
    }

    pub(super) fn terminate(&mut self, id: TokenId, extent: Extent) {
        let is_multi_instance = |&token: &TokenId| {
            matches!((&self.token(token).phase, &self.node(token).repeat), (Phase::Repeating(_), Some(Repeat::Each(_))))
        };
        let scope = match extent {
            Extent::Instance => None,
            Extent::MultiInstance => self.state.outwards(id).find(is_multi_instance).or(self.token(id).parent),
            Extent::Scope => self.token(id).parent,
        };
        self.hand_over_to(scope, id);
        self.remove(id, EntryType::Completed);
        self.withdraw_inside(scope);
        self.leave_if_empty(scope);
    }
}
