//! Which variables a template reads, known before it runs.

use super::{Expression, Part, Template};

impl Template {
    /// Each with whether it must exist.
    pub fn variables(&self) -> Vec<(&str, bool)> {
        let parsed = self.0.iter().filter_map(|part| match part {
            Part::Expression { parsed, .. } => Some(parsed),
            Part::Text(_) => None,
        });
        let (mut to_visit, mut found) = (Vec::from_iter(parsed), Vec::new());
        while let Some(expression) = to_visit.pop() {
            match expression {
                Expression::Literal(_) | Expression::InstanceId | Expression::BusinessKey => {}
                Expression::Variable(name) => found.push((&**name, true)),
                Expression::Function(_, name, arguments) => {
                    found.push((&**name, false));
                    to_visit.extend(arguments);
                }
                Expression::Member(of, key) => to_visit.extend([&**of, &**key]),
                Expression::Method(of, _, arguments) => to_visit.extend(arguments.iter().chain([&**of])),
                Expression::Negative(operand) | Expression::Not(operand) | Expression::Empty(operand) => {
                    to_visit.push(operand)
                }
                Expression::Binary(_, sides) => to_visit.extend(sides.iter()),
                Expression::Choice(parts) => to_visit.extend(parts.iter()),
            }
        }
        found
    }

    pub fn reads(&self, name: &str) -> bool {
        self.variables().iter().any(|&(read, _)| read == name)
    }

    /// Whether it fails without this variable.
    pub fn needs(&self, name: &str) -> bool {
        self.variables().contains(&(name, true))
    }
}
