"""A tokenizer of each family, as a model folder under build/.

The real ones are converted from their makers' files on first use; the small ones are trained here.
"""

import base64
import json
import shutil
import subprocess
import sys
import tempfile
import zipfile
from functools import cache
from pathlib import Path

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as splitters

from edge_automata.vocabulary import Vocabulary

FAMILIES = ("smollm2", "gpt2", "mistral", "tekken", "qwen")
SMALL_FAMILIES = ("small_bytes", "small_fallback", "small_unigram")
"""A few hundred tokens each: byte-level BPE that lacks some bytes; SentencePiece BPE with byte
fallback; SentencePiece Unigram without."""

CACHE = Path(__file__).parent.parent / "build" / "families"
HUB = {"smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct", "gpt2": "distilbert/distilgpt2"}
MAKERS_FILES = {
    "mistral": ("mistral-common==1.13.1", "mistral_common/data/tokenizer.model.v1"),
    "tekken": ("mistral-common==1.13.1", "mistral_common/data/tekken_240718.json"),
    "qwen": ("dashscope==2.0.2", "dashscope/resources/qwen.tiktoken"),
}
QWEN_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
    "{% for call in m.tool_calls or [] %}<tool_call>{{ call | tojson }}</tool_call>{% endfor %}"
    "<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
INSTRUCT = (
    "{{ bos_token }}{% for m in messages %}"
    "{% if m.role == 'user' %}[INST] {{ m.content | trim }} [/INST]"
    "{% elif m.role == 'assistant' %} {{ m.content | trim }}{{ eos_token }}"
    "{% else %}{{ raise_exception('Only user and assistant turns') }}{% endif %}{% endfor %}"
)
MISSING_BYTES = frozenset([*range(9), 0x7E, 0x7F, 0xC0, 0xC1, 0xD0, *range(0xF1, 0x100)])
"""The bytes that small_bytes has no token for: `~` and most of Cyrillic cannot be spelled."""

_VISIBLE = [b for b in range(256) if chr(b).isprintable() and b != 0x20]
_HIDDEN = [b for b in range(256) if b not in _VISIBLE]
_SHOWN = {byte: chr(0x100 + i) for i, byte in enumerate(_HIDDEN)}


@cache
def family_vocabulary(name):
    return Vocabulary.load(family_folder(name))


@cache
def family_folder(name):
    folder = CACHE / name
    if not folder.is_dir():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            staged = Path(scratch, name)
            staged.mkdir()
            _download(HUB[name], staged) if name in HUB else _BUILDERS[name](staged)
            if not folder.is_dir():
                staged.rename(folder)
    return folder


def makers_file(name):
    """The family's data file, out of its maker's wheel. Nothing is installed."""
    requirement, member = MAKERS_FILES[name]
    path = CACHE / "makers" / Path(member).name
    if not path.is_file():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            pip = [sys.executable, "-m", "pip", "download", "-q", "-d", scratch]
            options = ["--no-deps", "--only-binary=:all:", "--ignore-requires-python"]
            subprocess.run([*pip, *options, requirement], check=True)
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                Path(wheel.extract(member, scratch)).replace(path)
    return path


def makers_ranks(name):
    """The tiktoken ranks of Qwen or Tekken, the pattern that splits text, and the id of rank 0."""
    text = makers_file(name).read_text(encoding="utf-8")
    if name == "qwen":
        rows = map(str.split, text.splitlines())
        return {base64.b64decode(token): int(rank) for token, rank in rows}, QWEN_SPLIT, 0
    tekken = json.loads(text)
    config = tekken["config"]
    first = config["default_num_special_tokens"]
    rows = tekken["vocab"][: config["default_vocab_size"] - first]
    return {base64.b64decode(r["token_bytes"]): r["rank"] for r in rows}, config["pattern"], first


def _download(repository, folder):
    from huggingface_hub import snapshot_download

    for path in Path(snapshot_download(repository, allow_patterns="*.json")).glob("*.json"):
        shutil.copyfile(path, folder / path.name)


def _save(tokenizer, folder, **config):
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    config["tokenizer_class"] = "PreTrainedTokenizerFast"
    (folder / "tokenizer_config.json").write_text(json.dumps(config))


def _shown(data):
    return data.decode("latin-1").translate(_SHOWN)


def _merges(ranks):
    """Every way to join two tokens into a third, the best-ranked result first."""
    return [
        (token[:cut], token[cut:])
        for token in sorted(ranks, key=ranks.get)
        for cut in range(1, len(token))
        if token[:cut] in ranks and token[cut:] in ranks
    ]


def _from_ranks(name, leading=()):
    ranks, pattern, first = makers_ranks(name)
    vocab = {_shown(token): first + rank for token, rank in ranks.items()}
    merges = _merges(vocab)
    vocab |= {text: i for i, text in enumerate(leading)}
    tokenizer = Tokenizer(models.BPE(vocab, merges, ignore_merges=True))
    tokenizer.pre_tokenizer = splitters.Sequence(
        [
            splitters.Split(Regex(pattern), "isolated"),
            splitters.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(list(leading))
    return tokenizer


def _add_bos(tokenizer):
    bos = ("<s>", tokenizer.token_to_id("<s>"))
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[bos])


def _with_byte_fallback(vocab, merges):
    tokenizer = Tokenizer(
        models.BPE(vocab, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True)
    )
    tokenizer.decoder = decoders.Sequence(
        [
            decoders.Replace("▁", " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
            decoders.Strip(left=1),
        ]
    )
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    _add_bos(tokenizer)
    return tokenizer


def _qwen(folder):
    tokenizer = _from_ranks("qwen")
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.add_special_tokens(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    tokenizer.add_tokens(["<tool_call>", "</tool_call>"])
    _save(tokenizer, folder, eos_token="<|im_end|>", chat_template=CHATML)
    (folder / "generation_config.json").write_text('{"eos_token_id": [151645, 151643]}')


def _tekken(folder):
    named = ["<unk>", "<s>", "</s>", "[INST]", "[/INST]"]
    tokenizer = _from_ranks("tekken", named + [f"<SPECIAL_{i}>" for i in range(len(named), 1000)])
    _add_bos(tokenizer)
    _save(tokenizer, folder, bos_token="<s>", eos_token="</s>", chat_template=INSTRUCT)


def _mistral(folder):
    from sentencepiece import SentencePieceProcessor

    model = SentencePieceProcessor(model_file=str(makers_file("mistral")))
    vocab = {model.id_to_piece(i): i for i in range(model.vocab_size())}
    ranks = {piece: (-model.get_score(i), i) for piece, i in vocab.items()}
    tokenizer = _with_byte_fallback(vocab, _merges(ranks))
    tokenizer.pre_tokenizer = splitters.Metaspace(prepend_scheme="first", split=False)
    _save(tokenizer, folder, bos_token="<s>", eos_token="</s>", chat_template=INSTRUCT)


def _corpus():
    """JSON and prose, so that tokens straddle quotes, brackets, escapes and characters."""
    words = [
        "name",
        "age",
        "true",
        "the kitchen",
        "abab",
        "café",
        "日本語",
        "😀",
        "a\nb",
        'say "hi"',
    ]
    for i, word in enumerate(words * 3):
        value = {"name": word, "id": i * 37, "tags": [word, "a", -i / 4], "b": {"c": [None, i > 9]}}
        yield json.dumps(value, ensure_ascii=i % 4 == 0)
        yield json.dumps([value, {}, [], ""], ensure_ascii=False, separators=(",", ":"))
        yield f"Turn on {word} at {i}:00, and  then the light.\n"


def _small_bytes(folder):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = splitters.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=360,
        special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=[_shown(bytes([b])) for b in range(256) if b not in MISSING_BYTES],
        show_progress=False,
    )
    tokenizer.train_from_iterator(_corpus(), trainer)
    tokenizer.add_tokens(["<tool_call>", "</tool_call>", "    ", "naïve"])
    _save(tokenizer, folder, eos_token="<|im_end|>", chat_template=CHATML)


def _trained_pieces(size):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = splitters.Metaspace()
    alphabet = [chr(code) for code in range(0x21, 0x7F)]
    trainer = trainers.BpeTrainer(vocab_size=size, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(_corpus(), trainer)
    return sorted(tokenizer.get_vocab(), key=tokenizer.token_to_id)


def _small_fallback(folder):
    trained = _trained_pieces(200)
    pieces = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *trained]
    merges = _merges({piece: rank for rank, piece in enumerate(trained)})
    tokenizer = _with_byte_fallback({piece: i for i, piece in enumerate(pieces)}, merges)
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    _save(tokenizer, folder, bos_token="<s>", eos_token="</s>", chat_template=INSTRUCT)


def _small_unigram(folder):
    # The Unigram trainer gives another result on each run, so the pieces come from BPE's.
    scored = [(piece, -2 - rank / 100) for rank, piece in enumerate(_trained_pieces(240))]
    special = ["<unk>", "<s>", "</s>"]
    tokenizer = Tokenizer(models.Unigram([(text, 0.0) for text in special] + scored, unk_id=0))
    tokenizer.pre_tokenizer = splitters.Metaspace()
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.add_special_tokens(special)
    _save(tokenizer, folder, bos_token="<s>", eos_token="</s>")


_BUILDERS = {
    "mistral": _mistral,
    "tekken": _tekken,
    "qwen": _qwen,
    "small_bytes": _small_bytes,
    "small_fallback": _small_fallback,
    "small_unigram": _small_unigram,
}
