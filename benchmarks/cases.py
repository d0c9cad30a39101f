"""What `python -m benchmarks speed` times. Cases use only documented commands and imports, so they run on any commit.

`in/NAME` is an input that inputs.py makes. Python code may also call timer.py's `in_process` and `upload`.
"""

from typing import NamedTuple


class Case(NamedTuple):
    name: str
    about: str
    code: str
    """A line for the shell if it starts with `roomacoustics` or `cat`, and otherwise Python."""
    setup: str = ""
    """This runs first, in the same language and folder, and is not timed."""
    sound_s: float = 0
    """If the length of the sound is given, the CPU time is also shown as the share of a core that keeps up with it."""

    @property
    def group(self) -> str:
        return self.name.partition(".")[0]

    @property
    def language(self) -> str:
        return "shell" if self.code.startswith(("roomacoustics ", "cat ")) else "python"


FIT = "roomacoustics fit --config cnn_joint.yaml --data.simulation.rooms 8 --data.val_clips_per_room 1"
RUN = f"{FIT} --data.root in/small_corpus --data.batch_size 8 --trainer.max_steps 1"
TEST = "roomacoustics test --data.root in/corpus --data.batch_size 128"
BANKS = f"{RUN} && {TEST} --data.test_clips_per_room 1 --data.scored_lengths_s []"
SCORED = f"{RUN} && roomacoustics test --data.test_clips_per_room 2 && cp -R runs other"
CLASSES = "--data.root in/classes.csv --data.clips_per_epoch 16 --data.batch_size 8 --trainer.max_epochs 1"
CLASSIFIER = f"roomacoustics fit --config commands.yaml {CLASSES} && roomacoustics export runs words"
CHECK = "roomacoustics data check in/corpus"
STEPS = "roomacoustics fit --config quickstart.yaml --trainer.limit_val_batches 0 --trainer.max_steps 100 --data.root"

LOADED = "from roomacoustics import *; import soundfile; room = estimate('in/short.flac')"
MEASURED = f"{LOADED}; measured = measure('in/response.wav')"
TALK = f"{LOADED}; talk, rate = soundfile.read('in/minutes.flac', dtype='float32')"
JUDGED = f"{LOADED}; rooms = [judge('in/response.wav', dimensions_m='9x7x3', name=str(n)) for n in range(40)]"
BUILDING = "change_between(*rooms[:2]); building_html(rooms, 'School', treated=list(zip(rooms[::2], rooms[1::2])))"
TURNS = f"""{LOADED}; from pathlib import Path
Path('turns.rttm').write_text(''.join(f'SPEAKER a 1 {{n}} 1 <NA> <NA> b <NA> <NA>\\n' for n in range(10_000)))"""
LIVE = """live = LiveEstimator(16000)
for chunk in talk.reshape(-1, 8000):
    live.push(chunk)
    live.result()"""
QUALITY = "in_process('quality in/references in/degraded --jobs 1')"
LOSS = """import torch; from roomacoustics.studies.quality.network import QualityLoss
loss, clean = QualityLoss(), torch.randn(8, 384_000)
noisy = (clean + 0.1 * torch.randn_like(clean)).requires_grad_()"""
VISQOL = """import soundfile, visqol; tool = visqol.VisqolApi(); tool.create(mode='audio')
pair = soundfile.read('in/reference.flac')[0], soundfile.read('in/noisy.flac')[0]
tool.measure_from_arrays(*pair, 48_000)"""
CLIPS = """import torch; torch.set_num_threads(1)
from roomacoustics.data.module import RoomDataModule; from roomacoustics.features.gammatone import Gammatone
data, front_end = RoomDataModule('in/corpus', batch_size=16, workers=0), Gammatone()
data.setup('fit'); batches = iter(data.train_dataloader())"""
WORKER = """import torch; from roomacoustics.data.module import RoomDataModule
from roomacoustics.data.workers import worker_options
clips = RoomDataModule('in/corpus', simulation=dict(rooms=200)).dataset('train')
numbers = torch.arange(12_800).view(-1, 128).tolist()
loader = torch.utils.data.DataLoader(numbers, None, collate_fn=clips.batch, **worker_options(1, None))
for _ in loader: pass"""
OUR_CLIPS = "for _ in range(20): front_end(data.on_after_batch_transfer(next(batches), 0).audio)"
SCIPY = """import numpy, scipy.signal, soundfile; from gammatone.fftweight import fft_gtgram
talk, response = soundfile.read('in/short.flac')[0], soundfile.read('in/response.wav')[0][::3]"""
SCIPY_CLIPS = """for _ in range(320):
    clip = scipy.signal.fftconvolve(talk, response)[:64_000] + talk[:64_000]
    numpy.log(fft_gtgram(clip, 16_000, window_time=0.004, hop_time=0.002, channels=20, f_min=50) + 1e-7)"""
SIMULATE = "RoomDataModule('in/small_corpus', simulation=dict(rooms={})).setup('fit')"
SIMULATOR = f"""import os; os.environ['LOKY_MAX_CPU_COUNT'] = '1'  # An idle worker's CPU time is not counted.
from roomacoustics.data.module import RoomDataModule; {SIMULATE.format(1)}"""
IMAGE_SOURCES = """for size in numpy.geomspace([3, 2.5, 2.2], [30, 20, 10], 30):
    absorption, order = pra.inverse_sabine(0.15 * size[2], size)
    room = pra.ShoeBox(size, 16_000, materials=pra.Material(absorption), max_order=order)
    room.add_source(size / 3).add_microphone(size * 0.6).compute_rir()"""
AUGMENT = "roomacoustics augment {} out --like in/field.json"
UTTERANCES = """import glob, soundfile; from roomacoustics import Augmenter; ours = Augmenter('in/field.json')
clips = [soundfile.read(path, dtype='float32')[0] for path in sorted(glob.glob('in/thousand/*'))]"""
AUDIOMENTATIONS = f"""{UTTERANCES}
from audiomentations import AddBackgroundNoise, ApplyImpulseResponse, Compose; ours.export('kit')
reverb = ApplyImpulseResponse('kit/rirs', p=1, lru_cache_size=1000)
theirs = Compose([reverb, AddBackgroundNoise('kit/noises', p=1)])"""
EACH_CLIP = "for clip in clips: {}(clip, 16_000)"
OURS, THEIRS = EACH_CLIP.format("ours"), EACH_CLIP.format("theirs")

CASES = [
    Case("estimate.one", "One file of 6 s", "roomacoustics estimate in/short.flac"),
    Case("estimate.hour", "An hour of FLAC", "roomacoustics estimate in/hour.flac", sound_s=3600),
    Case("estimate.thousand", "1,000 files of 3 to 10 s", "roomacoustics estimate in/thousand --csv rooms.csv"),
    Case("estimate.segments", "An hour, turn by turn", "roomacoustics estimate in/hour.flac --rttm", sound_s=3600),
    Case("live.pipe", "5 min of WAV", "cat in/minutes.wav | roomacoustics estimate /dev/stdin", sound_s=300),
    Case("live.push", "5 min, with two results a second", LIVE, TALK, sound_s=300),
    Case("measure.one", "One response", "roomacoustics measure in/response.wav"),
    Case("measure.many", "50 responses", "roomacoustics measure in/responses"),
    Case("measure.sweep", "A recorded sweep", "roomacoustics measure in/swept.wav --excitation in/sweep.wav"),
    Case("report.one", "One response", "roomacoustics report in/response.wav --volume 200 --out room.html"),
    Case("report.many", "50 responses", "roomacoustics report in/responses --volume 200 --out room.html"),
    Case("use.help", "Nothing", "roomacoustics --help"),
    Case("use.plot", "5 min of stereo AAC", "roomacoustics estimate in/phone.m4a --timeline --plot"),
    Case("use.match", "6 s", "roomacoustics match in/short.flac room.wav"),
    Case("use.apply", "5 min", "roomacoustics match in/short.flac wet.wav --apply in/minutes.flac --stereo"),
    Case("use.serve", "A start, and an upload of 5 min", "upload('in/minutes.flac')"),
    Case("augment.learn", "100 recordings", "roomacoustics augment --like in/hundred --save-profile field.json"),
    Case("augment.thousand", "1,000 files of 3 to 10 s, 6,600 s in all", AUGMENT.format("in/thousand")),
    Case("augment.hour", "An hour of FLAC", AUGMENT.format("in/one_hour"), sound_s=3600),
    Case("python.estimate", "An array of 5 min", "estimate(talk, rate)", TALK, sound_s=300),
    Case("python.estimate_many", "100 files, as rows", "[*map(flat_row, estimate_many('in/hundred'))]", LOADED),
    Case("python.load_model", "The bundled model", "load_model()", f"{LOADED}; import torch"),
    Case("python.measure", "One response", "measure('in/response.wav')", MEASURED),
    Case("python.average", "100 positions", "average([measured] * 100)", MEASURED),
    Case("python.sine_sweep", "30 s at 96 kHz", "sine_sweep(30, 96_000)", LOADED),
    Case("python.judge", "One response, as a page", "report_html(judge('in/response.wav', volume_m3=200))", LOADED),
    Case("python.building", "40 rooms before and after, as a page", BUILDING, JUDGED),
    Case("python.read_rttm", "10,000 turns", "read_rttm('turns.rttm')", TURNS),
    Case("python.match", "Applied to 5 min", "match(room).apply('in/minutes.flac')", LOADED),
    Case("python.room_tone", "10 min", "room_tone('in/short.flac', seconds=600)", LOADED),
    Case("python.loss", "`QualityLoss` on 8 pairs of 8 s, with gradients", "loss(clean, noisy).backward()", LOSS),
    Case("data.import", "1,000 files", "roomacoustics data import speech in/thousand --root corpus"),
    Case("data.check", "The corpus", CHECK),
    Case("data.check_again", "The corpus", CHECK, CHECK),
    Case("data.render", "200 clips", "roomacoustics data render clips --root in/small_corpus --split test --clips 200"),
    Case("data.pairs", "One excerpt", "roomacoustics data pairs in/reference --codecs opus --conditions 1"),
    Case("research.imports", "`fit --help`", "roomacoustics fit --help"),
    Case("research.fit", "8 steps of 8 clips", f"{RUN} --trainer.max_steps 8", RUN),
    Case("research.worker", "12,800 clips, as one worker hands them to a GPU", "for _ in loader: pass", WORKER),
    Case("research.validate", "120 clips", "roomacoustics validate --data.val_clips_per_room 20", RUN),
    Case("research.test", "`cnn_joint.yaml` on the corpus", TEST, BANKS),
    Case("research.predict", "120 clips", "roomacoustics predict --data.test_clips_per_room 20", RUN),
    Case("research.export", "The CNN, calibrated", "roomacoustics export runs cnn", RUN),
    Case("research.compare", "2 runs", "roomacoustics compare runs other --out both", SCORED),
    Case("research.sweep", "2 trials", f"roomacoustics sweep --config in/sweep.yaml {CLASSES}"),
    Case("research.classify", "100 files", "roomacoustics classify in/hundred --model words", CLASSIFIER),
    Case("research.quality", "50 pairs of 8 s", "roomacoustics quality in/references in/degraded"),
    Case("peers.quality", "50 pairs of 8 s from FLAC, once loaded", QUALITY, QUALITY),
    Case("peers.visqol", "One such pair from arrays, once loaded", "tool.measure_from_arrays(*pair, 48_000)", VISQOL),
    Case("peers.clips", "320 clips cut, mixed and featurised", OUR_CLIPS, CLIPS),
    Case("peers.gammatone", "320 clips by SciPy and `gammatone`, without cutting or phase", SCIPY_CLIPS, SCIPY),
    Case("peers.rooms", "300 rooms simulated, with modes and labels", SIMULATE.format(300), SIMULATOR),
    Case("peers.pyroomacoustics", "30 boxes by image sources", IMAGE_SOURCES, "import numpy, pyroomacoustics as pra"),
    Case("peers.augmenter", "1,000 arrays of 3 to 10 s, in a second epoch", OURS, f"{UTTERANCES}\n{OURS}"),
    Case("peers.audiomentations", "The same, from our export", THEIRS, f"{AUDIOMENTATIONS}\n{THEIRS}"),
    Case("long.hours", "Ten hours of FLAC", "roomacoustics estimate in/ten_hours.flac", sound_s=36_000),
    Case("long.files", "20,000 files", "roomacoustics estimate in/twenty_thousand --csv rooms.csv"),
    Case("long.corpus", "100 steps, on a second start", f"{STEPS} in/corpus", f"{STEPS} in/corpus"),
    Case("long.tenfold", "The same with ten times the corpus", f"{STEPS} in/tenfold", f"{STEPS} in/tenfold"),
]
