//! `[matrix]`: from its variables to a configuration for each combination of their values.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use results::compare::Variable;
use results::secrets;
use toml::{Spanned, Value};

use super::written::{self, WrittenConfig, WrittenMatrix};

/// What stands for an empty value, which sets nothing.
const DEFAULT: &str = "default";

/// A problem, at its place in the file.
pub type Fault = Spanned<String>;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Env,
    Args,
    Launcher,
    Worker,
}

struct Axis {
    kind: Kind,
    name: String,
    values: Spanned<Vec<String>>,
}

/// The variables, in the order of the file.
pub struct Matrix(Vec<Axis>);

impl Matrix {
    pub fn new(written: &WrittenMatrix) -> Result<Self, Fault> {
        let mut axes = Vec::new();
        for (name, values) in &written.env {
            axes.push(Axis::new(Kind::Env, name, values)?);
        }
        match written.args.as_ref().map(|args| (args.span(), args.get_ref())) {
            Some((span, Value::Table(lists))) => {
                for (name, values) in lists {
                    axes.push(Axis::new(
                        Kind::Args,
                        name,
                        &Spanned::new(span.clone(), values.clone()),
                    )?);
                }
            }
            _ => axes.extend(Axis::optional(Kind::Args, "args", &written.args)?),
        }
        axes.extend(Axis::optional(Kind::Launcher, "launcher", &written.launcher)?);
        axes.extend(Axis::optional(Kind::Worker, "worker", &written.worker)?);
        axes.sort_by_key(|axis| axis.values.span().start);
        Ok(Self(axes))
    }

    /// How many configurations it has, which may be more than an integer holds.
    pub fn size(&self) -> f64 {
        let lengths = self.0.iter().map(|axis| axis.values.get_ref().len() as f64);
        lengths.reduce(|a, b| a * b).unwrap_or(0.0)
    }

    pub fn variables(&self) -> Vec<Variable> {
        let variable = |axis: &Axis| {
            let values = axis.values.get_ref().iter().map(|value| axis.shown(value));
            Variable { name: axis.name.clone(), values: values.collect() }
        };
        self.0.iter().map(variable).collect()
    }

    /// The last variable changes fastest. Each is made only when it is asked for.
    pub fn configurations(&self) -> impl Iterator<Item = WrittenConfig> {
        let combinations =
            self.0.iter().map(|axis| axis.values.get_ref()).multi_cartesian_product();
        let mut uses: HashMap<String, usize> = HashMap::new();
        combinations.filter(|values| !values.is_empty()).map(move |values| {
            let mut config = self.configuration(&values);
            // Values that are withheld as secrets look alike.
            let number = *uses.entry(config.name()).and_modify(|n| *n += 1).or_insert(1);
            if number > 1 {
                config.name.get_mut().insert_str(0, &format!("({number}) "));
            }
            config
        })
    }

    fn configuration(&self, values: &[&String]) -> WrittenConfig {
        let name = Spanned::new(self.0[0].values.span(), self.name(values));
        let mut config =
            WrittenConfig { name, args: None, env: BTreeMap::new(), launcher: None, worker: None };
        for (axis, &value) in self.0.iter().zip(values).filter(|(_, value)| !value.is_empty()) {
            let placed = Spanned::new(axis.values.span(), value.clone());
            match (axis.kind, &mut config.args) {
                (Kind::Env, _) => {
                    let value = Spanned::new(placed.span(), Value::String(placed.into_inner()));
                    config.env.insert(axis.name.clone(), value);
                }
                (Kind::Args, Some(args)) => *args.get_mut() += &format!(" {value}"),
                (Kind::Args, None) => config.args = Some(placed),
                (Kind::Launcher, _) => config.launcher = Some(placed),
                (Kind::Worker, _) => config.worker = Some(placed),
            }
        }
        config
    }

    /// What is not the same in all, as a shell would have it: `UCX_RNDV_THRESH=8k --window 16`.
    fn name(&self, values: &[&String]) -> String {
        let varies = |axis: &Axis| axis.values.get_ref().len() > 1 || self.size() == 1.0;
        let set =
            self.0.iter().zip(values).filter(|(axis, value)| varies(axis) && !value.is_empty());
        let word = |(axis, value): (&Axis, &&String)| match axis.kind {
            Kind::Env => format!("{}={}", axis.name, axis.shown(value)),
            _ => axis.shown(value),
        };
        let name = set.sorted_by_key(|(axis, _)| axis.kind != Kind::Env).map(word).join(" ");
        if name.is_empty() { DEFAULT.into() } else { name }
    }
}

impl Axis {
    fn optional(
        kind: Kind,
        name: &str,
        list: &Option<Spanned<Value>>,
    ) -> Result<Option<Self>, Fault> {
        list.as_ref().map(|list| Self::new(kind, name, list)).transpose()
    }

    fn new(kind: Kind, name: &str, list: &Spanned<Value>) -> Result<Self, Fault> {
        let fault =
            |problem: &str| Spanned::new(list.span(), format!("in [matrix], {name} {problem}"));
        let items = list.get_ref().as_array();
        let items = items.ok_or_else(|| fault("must be a list of values in square brackets"))?;
        let values: Option<Vec<String>> = items.iter().map(written::text).collect();
        let values = values.ok_or_else(|| fault("must have its values in quotes"))?;
        let values = Vec::from_iter(values.iter().map(|value| value.trim().to_owned()));
        if values.is_empty() {
            return Err(fault("has no value"));
        } else if !values.iter().all_unique() {
            return Err(fault("has a value twice"));
        }
        Ok(Self { kind, name: name.into(), values: Spanned::new(list.span(), values) })
    }

    fn shown(&self, value: &str) -> String {
        match self.kind {
            _ if value.is_empty() => DEFAULT.into(),
            Kind::Env => secrets::value(&self.name, value).into(),
            _ => secrets::text(value),
        }
    }
}
