"""Which instructions this processor has."""

from pathlib import Path

CPU_INFO = Path("/proc/cpuinfo")


def has_bfloat16() -> bool:
    return _has_any("avx512_bf16", "amx_bf16")


def has_exact_int8() -> bool:
    """Without VNNI, int8 products are summed in 16 bits, which can overflow."""
    return _has_any("avx512_vnni", "avx_vnni")


def _has_any(*flags: str) -> bool:
    return CPU_INFO.exists() and not set(flags).isdisjoint(CPU_INFO.read_text().split())
