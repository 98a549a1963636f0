//! One instance in memory, driven by hand.

use chrono::{DateTime, Utc};
use habilitalo::bpmn::{
    Process,
    engine::{Answer, Entrance, Entry, EntryType, Phase, Refusal, Setting, State, Stimulus, TokenId},
};

use crate::support::bpmn::{event, model};

pub struct Case {
    pub process: Process,
    pub state: State,
    now: DateTime<Utc>,
    pub history: Vec<Entry>,
}

fn setting(process: &Process, now: DateTime<Utc>) -> Setting<'_> {
    Setting { process, instance_id: "i", business_key: None, zone: chrono_tz::UTC, now }
}

impl Case {
    pub fn try_start(nodes: &[&str], flows: &str, variables: &str) -> Result<Self, Refusal> {
        let (process, now) = (Process::read(model(&nodes.concat(), flows).as_bytes()).unwrap(), DateTime::UNIX_EPOCH);
        let start = process.start_event(&Entrance::Plain).unwrap();
        let (state, history) =
            State::start(setting(&process, now), start, serde_json::from_str(variables).unwrap(), Some("maker"))?;
        Ok(Self { process, state, now, history })
    }

    pub fn start(nodes: &[&str], flows: &str, variables: &str) -> Self {
        Self::try_start(nodes, flows, variables).unwrap()
    }

    /// Through the stored form, as a real advance goes.
    pub fn push(&mut self, stimulus: Stimulus) -> Result<&mut Self, Refusal> {
        self.state = serde_json::from_str(&serde_json::to_string(&self.state).unwrap()).unwrap();
        self.history.extend(self.state.advance(setting(&self.process, self.now), stimulus)?);
        Ok(self)
    }

    /// The oldest token there, or with `~` before the element's id, the newest.
    pub fn at(&self, element: &str) -> TokenId {
        let waits = |phase: &Phase| !matches!(phase, Phase::Repeating(_));
        let id = element.trim_start_matches('~');
        let mut there = self.state.tokens.iter().filter(|(_, token)| token.element == id && waits(&token.phase));
        *if id == element { there.next() } else { there.next_back() }.expect(element).0
    }

    pub fn try_complete(&mut self, element: &str, variables: &str) -> Result<&mut Self, Refusal> {
        self.complete_as("checker", self.at(element), variables)
    }

    pub fn complete_as(&mut self, user: &str, token: TokenId, variables: &str) -> Result<&mut Self, Refusal> {
        self.push(Stimulus::Completed { token, user: user.into(), variables: serde_json::from_str(variables).unwrap() })
    }

    pub fn answer(&mut self, element: &str, json: &str) -> &mut Self {
        self.push(Stimulus::Answered(self.at(element), Answer::Success(serde_json::from_str(json).unwrap()))).unwrap()
    }

    /// Completes these tasks, or rings these timers, in order.
    pub fn pass(&mut self, elements: &str) -> &mut Self {
        for element in elements.split_whitespace() {
            let token = self.at(element);
            match self.state.phase(token) {
                Some(Phase::Timer(alarm)) => {
                    self.now = alarm.due;
                    self.push(Stimulus::Rang(token))
                }
                Some(Phase::Calling(_)) => self.push(Stimulus::Answered(token, Answer::Success(Default::default()))),
                _ => self.try_complete(element, "{}"),
            }
            .unwrap();
        }
        self
    }

    pub fn refuse(&mut self, element: &str, code: &str) -> &mut Self {
        self.push(Stimulus::Answered(self.at(element), Answer::Error { code: code.into(), detail: "no".into() }))
            .unwrap()
    }

    /// Where its tokens are, with `!` and the code after one that has an incident.
    #[track_caller]
    pub fn is_at(&mut self, expected: &str) -> &mut Self {
        let incident = |token: &habilitalo::bpmn::engine::Token| {
            token.incident.as_ref().map(|one| format!("!{}", one.code.as_str()))
        };
        let mut places: Vec<String> = self
            .state
            .tokens
            .values()
            .map(|token| token.element.clone() + &incident(token).unwrap_or_default())
            .collect();
        places.sort();
        assert_eq!(places.join(" "), expected);
        self
    }

    pub fn count(&self, r#type: EntryType, element: &str) -> usize {
        self.history.iter().filter(|entry| entry.r#type == r#type && entry.element.as_deref() == Some(element)).count()
    }

    pub fn request(&self, element: &str) -> (String, String) {
        let Some(Phase::Calling(request)) = self.state.phase(self.at(element)) else { panic!("{:?}", self.state) };
        (request.path.clone(), request.body.clone().unwrap_or_default())
    }
}

pub fn boundary(id: &str, host: &str, attributes: &str, definition: &str) -> String {
    event("boundary", id, &format!("attachedToRef='{host}' {attributes}"), definition)
}

pub fn error(code: &str) -> String {
    format!("<errorEventDefinition errorRef='{code}' f:errorVariableName='why'/>")
}
