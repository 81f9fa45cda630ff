//! The workloads on one timely worker: input, one operator written by hand, and a sink.

mod queries;

use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

use anyhow::{Result, bail};
use timely::container::CapacityContainerBuilder;
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::Input;
use timely::dataflow::operators::generic::Operator;

use crate::Pass;
use crate::input::{Checksum, Event, Workload};
use queries::{Filter, Query, Sequence, TumblingMean};

/// Events in an epoch: enough to hide progress tracking, few enough to stay in the cache.
const BATCH: usize = 4096;

pub fn run(workload: Workload, events: &'static [Event]) -> Result<Pass> {
    Ok(match workload {
        Workload::W1 => execute::<Filter>(events),
        Workload::W2 => execute::<TumblingMean>(events),
        Workload::W5 => execute::<Sequence>(events),
        _ => bail!("timely runs W1, W2 and W5, not {workload}"),
    })
}

fn execute<Q: Query>(events: &'static [Event]) -> Pass {
    timely::execute_directly(move |worker| {
        let checksum = Rc::new(Cell::new(Checksum::default()));
        let mut input = worker.dataflow::<u64, _, _>(|scope| {
            let (input, events) = scope.new_input::<Vec<Event>>();
            sum_into(Rc::clone(&checksum), apply::<Q>(events));
            input
        });

        let start = Instant::now();
        let mut batch = Vec::new();
        for (next_epoch, chunk) in (1..).zip(events.chunks(BATCH)) {
            // Timely hands back a used buffer, which saves an allocation.
            batch.clear();
            batch.extend_from_slice(chunk);
            input.send_batch(&mut batch);
            input.advance_to(next_epoch);
            worker.step();
        }
        input.close();
        while worker.step() {}
        Pass { checksum: checksum.get(), elapsed: start.elapsed() }
    })
}

/// One worker's pipeline keeps the order of events, so the operator neither stashes nor sorts.
fn apply<Q: Query>(events: Stream<'_, u64, Vec<Event>>) -> Stream<'_, u64, Vec<i64>> {
    events.unary_frontier::<CapacityContainerBuilder<_>, _, _, _>(Pipeline, "query", |first, _| {
        let mut capability = Some(first);
        let mut query = Q::default();
        let mut terms = Vec::new();
        move |(input, frontier), output| {
            let Some(held) = &mut capability else { return };
            terms.clear();
            input.for_each(|_, batch| query.process(batch, &mut terms));
            let next_epoch = frontier.frontier().first().copied();
            if next_epoch.is_none() {
                query.finish(&mut terms);
            }
            if !terms.is_empty() {
                output.session(held).give_container(&mut terms);
            }
            match next_epoch {
                Some(epoch) => held.downgrade(&epoch),
                None => capability = None,
            }
        }
    })
}

fn sum_into(total: Rc<Cell<Checksum>>, terms: Stream<'_, u64, Vec<i64>>) {
    terms.sink(Pipeline, "checksum", move |(input, _)| {
        input.for_each(|_, terms| {
            let mut checksum = total.get();
            terms.iter().for_each(|&term| checksum.add(term));
            total.set(checksum);
        });
    });
}
