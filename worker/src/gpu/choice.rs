//! Which GPU a PE takes.

/// The ordinal for the PE with `rank_on_host`, which sees `visible` GPUs. PEs go round the GPUs, or
/// round `listed` (`--gpus`). So a task that Slurm shows one GPU takes that one.
pub fn choose(rank_on_host: u32, visible: u32, listed: Option<&[u32]>) -> Result<u32, String> {
    let Some(listed @ [_, ..]) = listed else {
        return rank_on_host.checked_rem(visible).ok_or_else(|| "no GPU is visible".into());
    };
    let ordinal = listed[rank_on_host as usize % listed.len()];
    if ordinal < visible {
        return Ok(ordinal);
    }
    Err(format!(
        "--gpus names GPU {ordinal}, but this PE sees {visible}, numbered from 0; \
         under Slurm, use --gpus-per-node and --gpu-bind=none to show it all of them"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_four_ranks(visible: u32, listed: Option<&[u32]>) -> Vec<u32> {
        (0..4).map(|rank| choose(rank, visible, listed).unwrap()).collect()
    }

    #[test]
    fn ranks_go_round_the_gpus_or_the_list() {
        assert_eq!(of_four_ranks(8, None), [0, 1, 2, 3]);
        assert_eq!(of_four_ranks(3, None), [0, 1, 2, 0]);
        assert_eq!(of_four_ranks(1, None), [0, 0, 0, 0]);
        assert_eq!(of_four_ranks(8, Some(&[5, 2])), [5, 2, 5, 2]);
    }

    #[test]
    fn a_gpu_that_is_not_there_is_never_swapped_for_another() {
        assert!(choose(1, 1, Some(&[0, 1])).unwrap_err().starts_with("--gpus names GPU 1"));
        assert!(choose(0, 0, None).is_err());
    }
}
