//! A worker that stays in an MPI job from one trial to the next, for figures that must go through MPI.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use results::protocol::{Job, Role};

use super::messages::{Part, TrialNews};
use super::workers::{job_of, news};
use crate::job_spec::JobSpec;
use crate::worker_process::WorkerProcess;

type Listener = Box<dyn Fn(TrialNews) + Send>;

/// It ends with the thread that started it. After a trial that did not finish it is of no further use.
pub struct Resident {
    process: WorkerProcess,
    /// That of the trial in hand.
    listener: Arc<Mutex<Option<Listener>>>,
}

impl Resident {
    pub fn start(spec: &JobSpec, rank: u32) -> Result<Self> {
        let part = Part { steps: vec![spec.request.clone()], ..Part::default() };
        let job = Job { rank, role: Role::Resident, ..job_of(spec, &part) };
        let listener = Arc::new(Mutex::new(None::<Listener>));
        let current = listener.clone();
        let hear = move |output| {
            let listener = current.lock().expect("nothing panics under this lock");
            listener.iter().zip(news(output)).for_each(|(hear, news)| hear(news));
        };
        Ok(Self { process: WorkerProcess::start(spec.worker_command(), &job, hear)?, listener })
    }

    pub fn begin(
        &self,
        spec: &JobSpec,
        part: &Part,
        ranks: [u32; 2],
        hear: Listener,
    ) -> Result<()> {
        self.listen(Some(hear));
        self.process.send_job(&Job { role: Role::Pair(ranks), ..job_of(spec, part) })
    }

    pub fn go(&self) {
        self.process.send_receipt();
    }

    pub fn stop(&self) {
        self.listen(None);
    }

    fn listen(&self, listener: Option<Listener>) {
        *self.listener.lock().expect("nothing panics under this lock") = listener;
    }
}
