"""A gated long convolution in the style of Hyena (Poli et al., 2023).

Hyena draws each filter from a small network, and so must keep its whole input to decode. Here a filter
is a sum of damped oscillations: it has no last tap, yet a few numbers a channel decode it exactly.
The axis m runs over those modes, and n over the spans that a long stretch is cut into.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from dogma_model.scan import scan_from
from dogma_model.stack import Mixer, Stack, project

MODES = 6
_SPAN = 64
_LONGEST_INITIAL_MEMORY = 256
_SLOWEST_DECAY = 1e-4  # In float32, a mode that lasted longer would drift between decoding and the transform.


class GatedConvolution(Mixer):
    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.mix_in = nn.Parameter(torch.empty(3 * width, width))
        self.log_decay = nn.Parameter(torch.empty(width, MODES))
        self.detuning = nn.Parameter(torch.empty(width, MODES))
        self.amplitude = nn.Parameter(torch.empty(width, MODES, 2))  # Real and imaginary.
        self.skip = nn.Parameter(torch.empty(width))

    @torch.no_grad()
    def initialize(self, generator: torch.Generator) -> None:
        self.mix_in.normal_(0, self.width**-0.5, generator=generator)
        self.log_decay.uniform_(-math.log(_LONGEST_INITIAL_MEMORY), 0, generator=generator)
        self.detuning.zero_()
        self.amplitude.normal_(0, 0.5, generator=generator)
        self.skip.fill_(0.5)

    def forward(self, local_btc: Tensor) -> Tensor:
        length = local_btc.shape[1]
        signal_btc, gate_btc = self._gates(local_btc)
        size = _transform_size(length)
        spectrum = torch.fft.rfft(signal_btc.mT, size) * torch.fft.rfft(self._filter(length), size)
        convolved_bct: Tensor = torch.fft.irfft(spectrum, size)[..., :length]
        return gate_btc * torch.addcmul(convolved_bct.mT, self.skip, signal_btc)

    def reference(self, local_btc: Tensor) -> Tensor:
        signal_btc, gate_btc = self._gates(local_btc)
        exponent_cm, residue_cm = self.modes()
        length = local_btc.shape[1]
        filter_tc = torch.stack([(residue_cm * (exponent_cm * t).exp()).sum(1).real for t in range(length)])
        convolved = [(signal_btc[:, : t + 1] * filter_tc[: t + 1].flip(0)).sum(1) for t in range(length)]
        return gate_btc * (torch.stack(convolved, 1) + self.skip * signal_btc)

    def initial_state(self, sequences: int) -> Tensor:
        return self.skip.new_zeros(sequences, self.width, MODES, 2)

    def step(self, local_bc: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        signal_bc, gate_bc = self._gates(local_bc)
        exponent_cm, residue_cm = self.modes()
        modes_bcm = exponent_cm.exp() * torch.view_as_complex(state) + signal_bc[..., None]
        convolved_bc = (residue_cm * modes_bcm).real.sum(2)
        return gate_bc * torch.addcmul(convolved_bc, self.skip, signal_bc), torch.view_as_real(modes_bcm)

    def resume(self, local_btc: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        signal_btc, gate_btc = self._gates(local_btc)
        modes_bcm, parts = torch.view_as_complex(state), []
        whole = local_btc.shape[1] // _SPAN * _SPAN
        for part_btc in (signal_btc[:, :whole], signal_btc[:, whole:]):
            if part_btc.shape[1]:
                with torch.autocast(part_btc.device.type, enabled=False):  # Its products are the long sums.
                    convolved_btc, modes_bcm = self._in_spans(part_btc, modes_bcm)
                parts.append(convolved_btc)
        return gate_btc * (torch.cat(parts, 1) if parts[1:] else parts[0]), torch.view_as_real(modes_bcm)

    def flops_per_byte(self, length: int) -> float:
        """The filter is left out: it is built once for a whole batch."""
        size = _transform_size(length)
        transforms, product = 2 * 2.5 * size * math.log2(size), 6 * size / 2
        return self.width * ((transforms + product) / length + 4)

    def _gates(self, local: Tensor) -> tuple[Tensor, Tensor]:
        value, before, after = project(local, self.mix_in).chunk(3, -1)
        return value * before, after

    def modes(self) -> tuple[Tensor, Tensor]:
        """The filter at distance t is the real part of the sum of residue × exp(exponent × t)."""
        decay_cm = self.log_decay.exp() + _SLOWEST_DECAY
        # A frequency moves in units of its mode's bandwidth, or one update would scramble a long memory.
        centre_m = torch.arange(MODES, device=decay_cm.device, dtype=decay_cm.dtype) * (math.pi / MODES)
        exponent_cm = torch.complex(-decay_cm, centre_m + decay_cm * self.detuning)
        # No mode's gain exceeds its amplitude, however long the input.
        residue = self.amplitude * -torch.expm1(-decay_cm)[..., None]
        return exponent_cm, torch.view_as_complex(residue)

    def _in_spans(self, signal_btc: Tensor, modes_bcm: Tensor) -> tuple[Tensor, Tensor]:
        """Within a span the filter is a matrix. From one span to the next, the modes carry all that came before."""
        sequences, span = len(signal_btc), min(_SPAN, signal_btc.shape[1])
        exponent_cm, residue_cm = self.modes()
        lags = torch.arange(span + 1, device=exponent_cm.device)
        powers_ctm = (exponent_cm[:, None] * lags[:, None]).exp()
        taps_ctm = residue_cm[:, None] * powers_ctm
        filter_ct = taps_ctm[:, :span].real.sum(2) + self.skip[:, None] * (lags[:span] == 0)
        within_ctt = pad(filter_ct, (span - 1, 0)).unfold(1, span, 1).flip(1)
        writes_ctm = torch.view_as_real(powers_ctm[:, :span].flip(1)).flatten(2)
        reads_cmt = torch.view_as_real(taps_ctm[:, 1:].conj().resolve_conj()).flatten(2).mT

        signal_cnt = signal_btc.flatten(0, 1).T.contiguous().view(self.width, -1, span)
        written = torch.view_as_complex((signal_cnt @ writes_ctm).view(self.width, sequences, -1, MODES, 2))
        written_bncm = written.permute(1, 2, 0, 3)
        after_bncm = scan_from(modes_bcm, powers_ctm[:, span].expand_as(written_bncm), written_bncm)
        before_bncm = torch.cat([modes_bcm[:, None], after_bncm[:, :-1]], 1)
        before_cnm = torch.view_as_real(before_bncm).flatten(0, 1).flatten(2).transpose(0, 1)
        convolved_cnt = (signal_cnt @ within_ctt).baddbmm_(before_cnm, reads_cmt)
        return convolved_cnt.flatten(1).T.contiguous().view(signal_btc.shape), after_bncm[:, -1]

    def _filter(self, length: int) -> Tensor:
        """With t = coarse + fine, two tables of √length powers and one product give every tap."""
        exponent_cm, residue_cm = self.modes()
        side = math.isqrt(length - 1) + 1
        counts = torch.arange(side, device=exponent_cm.device)
        coarse = residue_cm[:, None] * (exponent_cm[:, None] * (side * counts[:, None])).exp()
        fine = (exponent_cm[..., None] * counts).exp()
        return (coarse @ fine).real.flatten(1)[:, :length]


def _transform_size(length: int) -> int:
    """A power of two that is long enough for the end not to wrap round to the start."""
    return 1 << (2 * length - 1).bit_length()


class LongConvolution(Stack):
    mixer_kind = GatedConvolution
