"""The ISO 3382 parameters of an impulse response. A doubtful one is None, never a guess.

docs/measure.md defines each. Training labels and `roomacoustics measure` both come from here.
"""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from roomacoustics.acoustics.bands import OCTAVES, Band, filter_delay_s
from roomacoustics.acoustics.decay import MAX_NONLINEARITY, Decay, Line, analyse_decay, length_before_fade
from roomacoustics.targets import BAND_RT60

MID_BANDS = (OCTAVES[500], OCTAVES[1000])
_DIRECT_S = 0.0025
_SHORTEST_RESPONSE_S = 0.05
_MAX_BAND_RATIO = 2.2  # Neighbouring octaves that differ by more point to a hum or a failed fit.


@dataclass(frozen=True)
class Span:
    """The part of a decay curve that a reverberation time is fitted to."""

    name: str
    top_db: float
    bottom_db: float
    min_range_db: float


EDT, T20, T30 = Span("EDT", 0, -10, 20), Span("T20", -5, -25, 35), Span("T30", -5, -35, 45)
_ENERGY_RATIO_MIN_RANGE_DB = 25
# With a smaller product of bandwidth and early time, the clarity of ideal decays reads about 1 dB too low.
_MIN_BANDWIDTH_TIME = 2


@dataclass(frozen=True)
class Labels:
    """The single-number values. `reasons` says why each missing one is missing."""

    rt60_s: float | None = None
    edt_s: float | None = None
    t20_s: float | None = None
    t30_s: float | None = None
    c50_db: float | None = None
    c80_db: float | None = None
    d50: float | None = None
    ts_s: float | None = None
    drr_db: float | None = None
    reasons: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class BandParameters:
    """One band's values. `reasons` says why each missing one is missing."""

    edt_s: float | None = None
    t20_s: float | None = None
    t30_s: float | None = None
    c50_db: float | None = None
    c80_db: float | None = None
    d50: float | None = None
    ts_s: float | None = None
    range_db: float | None = None
    reasons: dict[str, str] = field(default_factory=dict)


class Doubt(Exception):
    """Why a quantity cannot be given."""


class ResponseAnalysis:
    """One channel of an impulse response. A quantity's method raises `Doubt` if it cannot be trusted."""

    def __init__(self, response: np.ndarray, sample_rate_hz: int) -> None:
        self.sample_rate_hz = sample_rate_hz
        response = np.trim_zeros(np.asarray(response, dtype=np.float64))
        self.onset = 0
        if response.size and np.ptp(response):
            response = without_offset(response)
            response /= np.abs(response).max()
            self.onset = find_onset(response)
            response = response[: self.onset + length_before_fade(response[self.onset :] ** 2, sample_rate_hz)]
        self.response = response
        self._energies: dict[Band, np.ndarray] = {}
        self._decays: dict[Band, Decay | None] = {}
        self._fits: dict[tuple[Band, Span], Line | None] = {}
        self._clarities_db: dict[tuple[Band, float], float] = {}

    def labels(self) -> Labels:
        """Return the single-number values. All but DRR are means of the 500 Hz and 1 kHz octaves."""
        means = {
            name: functools.partial(_band_mean, quantity, MID_BANDS) for name, quantity in self._quantities().items()
        }
        return Labels(**_gather(rt60_s=self.rt60_s, **means, drr_db=self.direct_to_reverberant_db))

    def band_parameters(self, band: Band) -> BandParameters:
        """Return every value of one band."""
        quantities = {name: functools.partial(quantity, band) for name, quantity in self._quantities().items()}
        return BandParameters(**_gather(**quantities, range_db=lambda: self.decay(band).range_db))

    def _quantities(self) -> dict[str, Callable[[Band], float]]:
        return {
            "edt_s": lambda band: self.fit(band, EDT).duration_s(60),
            "t20_s": lambda band: self.fit(band, T20).duration_s(60),
            "t30_s": lambda band: self.fit(band, T30).duration_s(60),
            "c50_db": lambda band: self.clarity_db(band, 0.05),
            "c80_db": lambda band: self.clarity_db(band, 0.08),
            "d50": lambda band: 1 / (1 + 10 ** (-self.clarity_db(band, 0.05) / 10)),
            "ts_s": self.centre_time_s,
        }

    def decay(self, band: Band, min_range_db: float = 0) -> Decay:
        if not band.fits(self.sample_rate_hz):
            raise Doubt("the band reaches above half the sample rate")
        if len(self.response) - self.onset < _SHORTEST_RESPONSE_S * self.sample_rate_hz:
            raise Doubt(f"the response is shorter than {_SHORTEST_RESPONSE_S} s")
        if band not in self._decays:
            self._energies[band] = band.filter(self.response, self.sample_rate_hz)[self.onset :] ** 2
            self._decays[band] = analyse_decay(self._energies[band], self.sample_rate_hz)
        if (decay := self._decays[band]) is None:
            raise Doubt("no decay stands out from the noise")
        if decay.range_db < min_range_db:
            raise Doubt(f"the decay range is {int(decay.range_db)} dB, under the {min_range_db:g} dB needed")
        return decay

    def timed_decay(self, band: Band, early_s: float) -> Decay:
        """For the quantities that count time from the onset."""
        decay = self.decay(band, _ENERGY_RATIO_MIN_RANGE_DB)
        if band.width_hz * early_s < _MIN_BANDWIDTH_TIME:
            raise Doubt("the band is too narrow to tell early sound from late")
        if (decay.share_after(0.04) or 0) > 0.997:
            raise Doubt("almost nothing follows the onset for 40 ms, so it may be a stray click")
        return decay

    def fit(self, band: Band, span: Span) -> Line:
        if (band, span) not in self._fits:
            self._fits[band, span] = self.decay(band, span.min_range_db).fit(span.top_db, span.bottom_db)
        if (line := self._fits[band, span]) is None:
            raise Doubt(f"the decay range is too short: the curve meets the noise above {span.bottom_db:g} dB")
        # The direct sound makes a step in the first 10 dB of any curve, so EDT is exempt.
        if span is not EDT and line.unexplained_share > MAX_NONLINEARITY:
            raise Doubt("the decay curve is too far from a straight line")
        if line.duration_s(60) < max(band.ringing_s, 0 if span is EDT else _SHORTEST_RESPONSE_S):
            raise Doubt("the decay is too fast to tell from the band filter's ringing")
        return line

    def reverberation_span(self, band: Band) -> Span:
        """T30, or T20 where the range is too short for it."""
        return T30 if self.decay(band).range_db >= T30.min_range_db else T20

    def reverberation_fit(self, band: Band) -> Line:
        return self.fit(band, self.reverberation_span(band))

    def band_rt60_s(self, band: Band) -> float:
        return self.reverberation_fit(band).duration_s(60)

    def rt60_s(self) -> float:
        times_s = [self.band_rt60_s(band) for band in MID_BANDS]
        if max(times_s) > _MAX_BAND_RATIO * min(times_s):
            raise Doubt(f"the 500 Hz and 1 kHz bands disagree ({times_s[0]:.2f} and {times_s[1]:.2f} s)")
        return _mean(times_s)

    def clarity_db(self, band: Band, early_s: float) -> float:
        """Return the energy before `early_s` over the energy after it.

        The response is cut first and each part is filtered apart (ISO 3382-1, A.3.4), so that the filter's delay
        moves no energy from the early part to the late one.
        """
        if (band, early_s) not in self._clarities_db:
            remaining = self.timed_decay(band, early_s).remaining
            cut = round(early_s * self.sample_rate_hz)
            if cut >= len(remaining):
                raise Doubt(f"the decay meets the noise within {1000 * early_s:g} ms")
            # Once the early part has rung out, the late part is the same as in the whole filtered response. So only
            # its start is filtered again, and the rest comes from the decay curve, which has the noise taken out.
            rung_out = min(cut + band.ringing_samples(self.sample_rate_hz), len(remaining))
            late_start = band.filter(self.response[self.onset + cut : self.onset + rung_out], self.sample_rate_hz)
            late = remaining[cut] - self._energies[band][cut:rung_out].sum() + late_start @ late_start
            if late <= 0:
                raise Doubt(f"the decay meets the noise within {1000 * early_s:g} ms")
            early = band.energy(self.response[self.onset : self.onset + cut], self.sample_rate_hz)
            self._clarities_db[band, early_s] = float(10 * np.log10(early / late))
        return self._clarities_db[band, early_s]

    def centre_time_s(self, band: Band) -> float:
        """Return the time from the onset to the energy's centre of gravity, without the filter's delay."""
        time_s = self.timed_decay(band, 0.05).centre_time_s - filter_delay_s(band, self.sample_rate_hz)
        if time_s <= 0:
            raise Doubt("the centre time is too short to tell from the band filter's delay")
        return time_s

    def direct_to_reverberant_db(self, band: Band | None = None) -> float:
        """For a band, the parts are cut and then filtered, or the filter's ringing would count as the room's."""
        noise_start = self.onset + max(len(self.decay(mid, _ENERGY_RATIO_MIN_RANGE_DB).remaining) for mid in MID_BANDS)
        peak = int(np.abs(self.response).argmax())
        reach = round(_DIRECT_S * self.sample_rate_hz)
        if peak - self.onset > reach:
            raise Doubt("the strongest peak comes more than 2.5 ms after the onset")
        parts = [self.response[max(peak - reach, 0) : peak + reach + 1], self.response[peak + reach + 1 : noise_start]]
        direct, reverberant = (band.energy(part, self.sample_rate_hz) if band else part @ part for part in parts)
        if not reverberant:
            raise Doubt("nothing follows the direct sound")
        return float(10 * np.log10(direct / reverberant))


def measure_labels(response: np.ndarray, sample_rate_hz: int) -> dict[str, float | None]:
    """Every target but the volume, by name, as banks store them."""
    analysis = ResponseAnalysis(response, sample_rate_hz)
    octaves = [OCTAVES[band_hz] for band_hz in BAND_RT60]
    more: dict[str, Callable[[], float]]
    more = {target.name: functools.partial(analysis.band_rt60_s, OCTAVES[hz]) for hz, target in BAND_RT60.items()}
    more |= {
        "band_mean_c50_db": lambda: _mean(analysis.clarity_db(band, 0.05) for band in octaves),
        "band_mean_c80_db": lambda: _mean(analysis.clarity_db(band, 0.08) for band in octaves),
        "band_mean_drr_db": lambda: _mean(map(analysis.direct_to_reverberant_db, octaves)),
    }
    labels = vars(analysis.labels()) | dict.fromkeys(more) | _gather(**more)
    times_s: list = [labels[target.name] for target in BAND_RT60.values()]
    labels["band_mean_rt60_s"] = None if None in times_s else _mean(times_s)
    return {name: value for name, value in labels.items() if name != "reasons"}


def without_offset(response: np.ndarray) -> np.ndarray:
    """The offset is read from the tail, since a response's own mean need not be zero."""
    return response - np.median(response[len(response) // 2 :])


def find_onset(response: np.ndarray) -> int:
    """The first sample within 20 dB of the peak."""
    magnitude = np.abs(response)
    return int(np.argmax(magnitude >= 0.1 * magnitude.max()))


def _gather(**quantities: Callable[[], float]) -> dict:
    """The values that can be given, and under `reasons` why the others cannot."""
    values: dict = {"reasons": {}}
    for name, quantity in quantities.items():
        try:
            values[name] = quantity()
        except Doubt as doubt:
            values["reasons"][name] = str(doubt)
    return values


def _mean(values: Iterable[float]) -> float:
    return float(np.mean(list(values)))


def _band_mean(quantity: Callable[[Band], float], bands: Iterable[Band]) -> float:
    return _mean(map(quantity, bands))
