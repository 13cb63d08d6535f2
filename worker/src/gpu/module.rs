//! Loaded programs, and launching their kernels.

use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::rc::Rc;

use anyhow::{Context as _, Result, ensure};
use kernels::Program;

use super::sys::{CUfunction, CUfunction_attribute, CUmodule};
use super::{CudaContext, Stream, cu, cu_get, tools};

pub struct Module {
    pub raw: CUmodule,
    context: CudaContext,
}

impl Module {
    /// Compiles `program` for the context's GPU, or takes it from the cache, and loads it.
    pub fn load(context: CudaContext, program: &Program) -> Result<Rc<Self>> {
        context.make_current()?;
        let cubin = tools::build(context.device, program)?;
        // SAFETY: the image is whole: it is fresh from the compiler, or its hash was checked.
        let raw = unsafe { cu_get!(cuModuleLoadData(_, cubin.as_ptr().cast())) }
            .with_context(|| format!("cannot load {}", program.name))?;
        Ok(Rc::new(Self { raw, context }))
    }

    /// This also puts the kernel's code on the GPU, which cannot be done behind a timer's gate.
    pub fn kernel(self: &Rc<Self>, name: &str) -> Result<Kernel> {
        self.context.make_current()?;
        let symbol = CString::new(name)?;
        // SAFETY: the module is live, and the name ends in NUL.
        let raw = unsafe { cu_get!(cuModuleGetFunction(_, self.raw, symbol.as_ptr())) }
            .with_context(|| format!("no kernel {name}"))?;
        Ok(Kernel { raw, name: name.into(), module: self.clone() })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and each of its kernels holds a reference to it.
        let _ = self.context.make_current().and(unsafe { cu!(cuModuleUnload(self.raw)) });
    }
}

/// A value that can be a kernel's parameter: an integer, an address, or a `repr(C)` struct of them.
pub trait Arg {}
impl Arg for i32 {}
impl Arg for u32 {}
impl Arg for u64 {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub blocks: u32,
    pub threads: u32,
    /// Dynamic shared memory for each block.
    pub shared_bytes: u32,
}

impl Grid {
    pub const fn new(blocks: u32, threads: u32) -> Self {
        Self { blocks, threads, shared_bytes: 0 }
    }
}

#[derive(Clone)]
pub struct Kernel {
    raw: CUfunction,
    name: String,
    module: Rc<Module>,
}

impl Kernel {
    /// How many blocks of this shape the whole GPU holds at once.
    pub fn resident_blocks(&self, threads: u32, shared_bytes: u32) -> Result<u32> {
        let context = self.module.context;
        context.make_current()?;
        let (threads, shared) = (threads as i32, shared_bytes as usize);
        // SAFETY: the function is live.
        let each = unsafe {
            cu_get!(cuOccupancyMaxActiveBlocksPerMultiprocessor(_, self.raw, threads, shared))
        }?;
        Ok(each as u32 * context.device.multiprocessors)
    }

    /// The most threads in a block, given the registers that each needs.
    pub fn max_threads(&self) -> Result<u32> {
        let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
        // SAFETY: the function is live.
        Ok(unsafe { cu_get!(cuFuncGetAttribute(_, attribute, self.raw)) }? as u32)
    }

    /// Lets a block have more than 48 KiB of dynamic shared memory.
    pub fn allow_shared(&self, bytes: u32) -> Result<()> {
        let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the function is live.
        Ok(unsafe { cu!(cuFuncSetAttribute(self.raw, attribute, bytes as i32)) }?)
    }

    /// # Safety
    /// `args` must match the kernel's parameters in number and layout, and the memory that it
    /// touches must stay allocated, and unborrowed, until it has finished.
    pub unsafe fn launch(&self, stream: &Stream, grid: Grid, args: &[&dyn Arg]) -> Result<()> {
        stream.context.make_current()?;
        let (Grid { blocks, threads, shared_bytes: shared }, mut args) = (grid, addresses(args));
        let (f, s, args) = (self.raw, stream.raw, args.as_mut_ptr());
        // SAFETY: the handles are live, and the caller vouches for the rest.
        unsafe { cu!(cuLaunchKernel(f, blocks, 1, 1, threads, 1, 1, shared, s, args, null_mut())) }
            .with_context(|| self.failed(grid))
    }

    /// Launches with all blocks resident at once, so that they may wait for each other.
    ///
    /// # Safety
    /// As for [`Self::launch`].
    pub unsafe fn launch_cooperative(
        &self,
        stream: &Stream,
        grid: Grid,
        args: &[&dyn Arg],
    ) -> Result<()> {
        let (Grid { blocks, threads, shared_bytes: shared }, mut args) = (grid, addresses(args));
        let most = self.resident_blocks(threads, shared)?;
        ensure!(blocks <= most, "{}: only {most} fit on the GPU at once", self.failed(grid));
        let (f, s, args) = (self.raw, stream.raw, args.as_mut_ptr());
        // SAFETY: the handles are live, and the caller vouches for the rest.
        unsafe { cu!(cuLaunchCooperativeKernel(f, blocks, 1, 1, threads, 1, 1, shared, s, args)) }
            .with_context(|| self.failed(grid))
    }

    fn failed(&self, Grid { blocks, threads, .. }: Grid) -> String {
        format!("cannot launch {} as {blocks} blocks of {threads} threads", self.name)
    }
}

fn addresses(args: &[&dyn Arg]) -> Vec<*mut c_void> {
    args.iter().map(|&arg| std::ptr::from_ref(arg).cast_mut().cast()).collect()
}
