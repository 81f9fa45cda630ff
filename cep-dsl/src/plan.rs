//! A query as a graph of operators, checked and ready to run.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::engine::{Decoder, Events, Gather, Stage, Stateless};
use crate::{Contract, Data, Demand, Query, SourceInfo, Span};

/// The longest chain of operators in a query.
const MAX_DEPTH: usize = 500;
/// The most streams that may be merged into one operator.
const MAX_PATHS: usize = 10_000;

/// An operator's place in its [`Plan`]. Inputs come before the operators that read them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OperatorId(pub usize);

/// Why a query cannot run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid query at `{operator}`: {cause}")]
pub struct PlanError {
    /// The operator at fault.
    pub operator: String,
    /// What is wrong with it.
    pub cause: String,
}

/// The events of a source that an operator reads.
#[derive(Clone, Debug)]
pub struct Tap {
    /// The source.
    pub source: Arc<SourceInfo>,
    /// Its late events, not its timely ones.
    pub late: bool,
}

/// How much order the reader of a stream relies on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Order {
    #[default]
    Any,
    PerKey,
    Total,
}

/// What a stateful operator must know of its surroundings.
#[derive(Clone, Debug, Default)]
pub(crate) struct Wiring {
    /// For each input, how many paths the inputs before it have.
    pub first_paths: Vec<u16>,
    /// For each path, where its origin stands among those that the operator names.
    pub streams: Vec<u16>,
    pub input_order: Order,
    pub output_order: Order,
}

pub(crate) enum Kind {
    Source(Tap),
    Stateless(Stateless),
    Stateful {
        contract: Contract,
        time_per_key: bool,
        start: Box<dyn Fn(Wiring) -> Box<dyn Stage> + Send + Sync>,
    },
}

/// An operator as the builder made it.
pub(crate) struct Node {
    pub name: String,
    pub inputs: Vec<Subquery>,
    pub kind: Kind,
    pub flaw: Option<String>,
    decode: Decoder,
    no_events: fn() -> Events,
    depth: usize,
    /// By how many ways events reach its output from the nearest sources and stateful operators.
    pub paths: usize,
}

/// A query without its type.
#[derive(Clone)]
pub(crate) struct Subquery {
    pub node: Arc<Node>,
    pub label: Option<Arc<str>>,
    pub demands: Vec<Demand>,
}

impl Node {
    pub fn new<Out: Data>(name: &str, inputs: Vec<Subquery>, kind: Kind) -> Self {
        let depth = 1 + inputs.iter().map(|input| input.node.depth).max().unwrap_or(0);
        let merged = inputs.iter().fold(0, |sum, input| input.node.paths.saturating_add(sum));
        let paths = if matches!(kind, Kind::Stateless(_)) { merged } else { 1 };
        let flaw = (merged > MAX_PATHS).then(|| format!("it merges over {MAX_PATHS} streams"));
        let (decode, no_events) =
            (Events::decode::<Out>, || Events::new::<Out>(Default::default()));
        Self { name: name.into(), inputs, kind, flaw, decode, no_events, depth, paths }
    }

    pub fn source<T: Data>(tap: Tap) -> Self {
        let name = format!("{} {}", if tap.late { "late" } else { "source" }, tap.source.name);
        Self { flaw: tap.source.flaw(), ..Self::new::<T>(&name, Vec::new(), Kind::Source(tap)) }
    }

    pub fn flawed(mut self, flaw: Option<String>) -> Self {
        self.flaw = self.flaw.take().or(flaw);
        self
    }

    /// Whether both stand for one stream.
    pub fn same(a: &Arc<Self>, b: &Arc<Self>) -> bool {
        match (&a.kind, &b.kind) {
            (Kind::Source(a), Kind::Source(b)) => a.source == b.source && a.late == b.late,
            _ => Arc::ptr_eq(a, b),
        }
    }
}

/// One operator of a [`Plan`].
pub struct Planned {
    /// Its kind and number, or the name that the user gave it.
    pub name: String,
    /// The operators that feed it, by port.
    pub inputs: Vec<OperatorId>,
    /// The operators that it feeds, each with the port that it feeds.
    pub outputs: Vec<(OperatorId, usize)>,
    /// The sources that it depends on.
    pub sources: BTreeSet<OperatorId>,
    /// How far its time may trail that of its sources.
    pub lag: Span,
    /// For each path to its output, the source or stateful operator where that begins.
    origins: Vec<OperatorId>,
    wiring: Wiring,
    node: Arc<Node>,
}

impl Planned {
    /// What it reads, if it is a source.
    pub fn tap(&self) -> Option<&Tap> {
        match &self.node.kind {
            Kind::Source(tap) => Some(tap),
            _ => None,
        }
    }

    /// A new instance, with no state.
    pub fn start(&self) -> Box<dyn Stage> {
        match &self.node.kind {
            Kind::Source(_) => Box::new(Gather::default()),
            Kind::Stateless(stage) => Box::new(stage.clone()),
            Kind::Stateful { start, .. } => start(self.wiring.clone()),
        }
    }

    /// Reads its results from bytes.
    pub fn decoder(&self) -> Decoder {
        self.node.decode
    }

    /// No results, of its type.
    pub fn no_events(&self) -> Events {
        (self.node.no_events)()
    }

    /// How many frontiers its output has: one for each stream that unions have merged into it.
    pub fn paths(&self) -> usize {
        self.origins.len()
    }
}

/// The operators of a query, each once, and its demands.
#[derive(Default)]
pub struct Plan {
    operators: Vec<Planned>,
    demands: Vec<(OperatorId, Demand)>,
}

impl Plan {
    /// Checks a query and lays it out.
    pub fn new<T>(query: &Query<T>) -> Result<Self, PlanError> {
        let root = &query.subquery;
        if root.node.depth > MAX_DEPTH {
            let cause = format!("it ends a chain of over {MAX_DEPTH} operators");
            return Err(PlanError { operator: root.node.name.clone(), cause });
        }
        let mut plan = Self::default();
        plan.add(root, &mut HashMap::new())?;
        plan.spread_order();
        Ok(plan)
    }

    /// Each operator, inputs first.
    pub fn operators(&self) -> impl ExactSizeIterator<Item = (OperatorId, &Planned)> {
        self.operators.iter().enumerate().map(|(index, planned)| (OperatorId(index), planned))
    }

    /// The operator that gives the query's results.
    pub fn root(&self) -> OperatorId {
        OperatorId(self.operators.len() - 1)
    }

    /// Each demand, with the subquery that it is made of.
    pub fn demands(&self) -> &[(OperatorId, Demand)] {
        &self.demands
    }

    fn add(
        &mut self,
        subquery: &Subquery,
        seen: &mut HashMap<*const Node, OperatorId>,
    ) -> Result<OperatorId, PlanError> {
        let node = &subquery.node;
        let invalid = |cause| PlanError { operator: node.name.clone(), cause };
        let flaw = node.flaw.clone().or_else(|| subquery.demands.iter().find_map(Demand::flaw));
        flaw.map_or(Ok(()), |cause| Err(invalid(cause)))?;

        let known = match &node.kind {
            Kind::Source(tap) => self.find_source(tap).map_err(invalid)?,
            _ => seen.get(&Arc::as_ptr(node)).copied(),
        };
        let id = match known {
            Some(id) => id,
            None => {
                let inputs = node.inputs.iter().map(|input| self.add(input, seen));
                let inputs = inputs.collect::<Result<_, _>>()?;
                self.append(node, inputs)
            }
        };
        seen.insert(Arc::as_ptr(node), id);
        if let Some(label) = &subquery.label {
            self.operators[id.0].name = label.to_string();
        }
        for &demand in &subquery.demands {
            if !self.demands.contains(&(id, demand)) {
                self.demands.push((id, demand));
            }
        }
        Ok(id)
    }

    fn find_source(&self, wanted: &Tap) -> Result<Option<OperatorId>, String> {
        let taps = self.operators().filter_map(|(id, planned)| Some((id, planned.tap()?)));
        for (id, tap) in taps.filter(|(_, tap)| tap.source.name == wanted.source.name) {
            tap.source.conflict_with(&wanted.source).map_or(Ok(()), Err)?;
            if tap.late == wanted.late {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    fn append(&mut self, node: &Arc<Node>, inputs: Vec<OperatorId>) -> OperatorId {
        let id = OperatorId(self.operators.len());
        let (mut origins, mut sources, mut lag) = (Vec::new(), BTreeSet::new(), Span::ZERO);
        let mut wiring = Wiring::default();
        for (port, input) in inputs.iter().enumerate() {
            let input = &mut self.operators[input.0];
            input.outputs.push((id, port));
            wiring.first_paths.push(origins.len() as u16);
            origins.extend(&input.origins);
            sources.extend(&input.sources);
            lag = lag.max(input.lag);
        }
        let mut first_named = HashMap::new();
        let places = origins.iter().zip(0..);
        wiring.streams = places.map(|(at, path)| *first_named.entry(*at).or_insert(path)).collect();

        let mut name = format!("{} #{}", node.name, id.0);
        match &node.kind {
            Kind::Source(_) => {
                (name, origins, sources) = (node.name.clone(), vec![id], [id].into())
            }
            Kind::Stateless(_) => {}
            Kind::Stateful { contract, .. } => (origins, lag) = (vec![id], lag + contract.lag),
        }
        let (outputs, node) = (Vec::new(), node.clone());
        self.operators.push(Planned { name, inputs, outputs, sources, lag, origins, wiring, node });
        id
    }

    /// Order costs waiting and sorting, so an operator keeps only as much as its readers rely on.
    fn spread_order(&mut self) {
        for index in (0..self.operators.len()).rev() {
            let readers = self.operators[index].outputs.iter();
            let relied_on = readers.map(|(id, _)| self.operators[id.0].wiring.input_order).max();
            let Planned { wiring, node, .. } = &mut self.operators[index];
            wiring.output_order = relied_on.unwrap_or_default();
            wiring.input_order = match (&node.kind, wiring.output_order) {
                (Kind::Stateful { contract, .. }, Order::Any) if contract.eager => Order::Any,
                (
                    Kind::Stateful { time_per_key: true, contract, .. },
                    Order::Any | Order::PerKey,
                ) if wiring.streams.len() == 1 && !contract.spans_keys => Order::PerKey,
                (Kind::Stateful { .. }, _) => Order::Total,
                (_, order) => order,
            };
        }
    }
}

impl std::ops::Index<OperatorId> for Plan {
    type Output = Planned;
    fn index(&self, id: OperatorId) -> &Planned {
        &self.operators[id.0]
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (id, planned) in self.operators() {
            f.write_str(&planned.name)?;
            for (port, input) in planned.inputs.iter().enumerate() {
                write!(f, "{} {}", if port == 0 { " <-" } else { "," }, self[*input].name)?;
            }
            for (_, demand) in self.demands.iter().filter(|(on, _)| *on == id) {
                write!(f, " [{demand}]")?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
