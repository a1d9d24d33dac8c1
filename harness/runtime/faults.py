"""The SIGSEGV handler behind the guard pages.

It is machine code, because a kernel faults on the driver's thread while a binding may hold the GIL, so Python
cannot run, and because users need not have a C compiler. It looks the address up in a table of guards. If one
holds it, it notes the access, opens that guard and returns, so the kernel goes on. Any other fault is fatal.
"""

import ctypes
import functools
import mmap
import platform
import signal
import struct

import numpy as np

from ..oracles.dtypes import Array

AVAILABLE = platform.machine() == "x86_64"
# The columns of the table. It ends at the first row whose START is 0.
START, LENGTH, FAULTS, READ_AT, WROTE_AT = range(5)
MOST_GUARDS = 1 << 14

# handler(int signal, siginfo_t *rsi, ucontext_t *rdx), followed by the address of the table.
_HANDLER = bytes.fromhex(
    "488b4610"        #        mov rax, [rsi+16]        ; si_addr
    "4c8b82c0000000"  #        mov r8, [rdx+192]        ; gregs[REG_ERR], whose bit 1 marks a write
    "4c8b0d6b000000"  #        mov r9, [rip+table]
    "eb04"            #        jmp check
    "4983c128"        # next:  add r9, 40
    "498b39"          # check: mov rdi, [r9]            ; START
    "4885ff"          #        test rdi, rdi
    "7445"            #        jz fatal
    "498b7108"        #        mov rsi, [r9+8]          ; LENGTH
    "4889c1"          #        mov rcx, rax
    "4829f9"          #        sub rcx, rdi
    "4839f1"          #        cmp rcx, rsi
    "73e5"            #        jae next
    "b901000000"      #        mov ecx, 1
    "f0490fc14910"    #        lock xadd [r9+16], rcx   ; FAULTS
    "ba03000000"      #        mov edx, 3               ; PROT_READ | PROT_WRITE
    "41f6c002"        #        test r8b, 2
    "7514"            #        jnz write
    "4881f900100000"  #        cmp rcx, 4096            ; a sandbox may leave REG_ERR unset, but there a
    "730b"            #        jae write                ; write faults more often than there are threads
    "ba01000000"      #        mov edx, 1               ; PROT_READ
    "49894118"        #        mov [r9+24], rax         ; READ_AT
    "eb04"            #        jmp open
    "49894120"        # write: mov [r9+32], rax         ; WROTE_AT
    "b80a000000"      # open:  mov eax, 10              ; mprotect(rdi, rsi, edx)
    "0f05"            #        syscall
    "c3"              #        ret
    "bf0b000000"      # fatal: mov edi, 11              ; SIGSEGV
    "4c89ce"          #        mov rsi, r9              ; the row of zeros reads as SIG_DFL
    "31d2"            #        xor edx, edx
    "41ba08000000"    #        mov r10d, 8
    "b80d000000"      #        mov eax, 13              ; rt_sigaction(edi, rsi, NULL, 8)
    "0f05"            #        syscall
    "c3"              #        ret
)  # fmt: skip
_SA_SIGINFO = 4
_libc = ctypes.CDLL(None, use_errno=True)
_libc.mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
_table = np.zeros((MOST_GUARDS + 1, 5), np.uint64)


class _SigAction(ctypes.Structure):
    _fields_ = (
        ("handler", ctypes.c_void_p),
        ("mask", ctypes.c_byte * 128),
        ("flags", ctypes.c_int),
        ("restorer", ctypes.c_void_p),
    )


def protect(address: int, length: int, access: int) -> None:
    if _libc.mprotect(address, length, access):
        raise OSError(ctypes.get_errno(), "mprotect failed")


def new_guard() -> Array:
    """A row of the table. Setting its LENGTH to 0 gives it back."""
    row: Array = _table[np.flatnonzero(_table[:MOST_GUARDS, LENGTH] == 0)[0]]
    row[:] = (1, 1, 0, 0, 0)
    return row


@functools.cache
def _action() -> tuple[object, mmap.mmap]:
    page = mmap.mmap(-1, mmap.PAGESIZE, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    page.write(_HANDLER + struct.pack("Q", _table.ctypes.data))
    address = ctypes.addressof(ctypes.c_char.from_buffer(page))
    protect(address, len(page), mmap.PROT_READ | mmap.PROT_EXEC)
    return ctypes.byref(_SigAction(handler=address, flags=_SA_SIGINFO)), page


def arm() -> None:
    """Install the handler. LLVM installs its own when a driver first compiles, so call this before each launch."""
    if AVAILABLE:
        _libc.sigaction(signal.SIGSEGV, _action()[0], None)
