"""Guides a request by its grammar's examples, or else by its tools' descriptions."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from math import prod

from edge_automata import Grammar, Tools
from edge_automata.runtime import Spec, select_tools
from edge_decode.bundle.reader import Bundle
from edge_decode.bundle.tuning import TuningRecord, read_tuning
from edge_decode.examples.candidates import CandidateList, match_lists, name_path
from edge_decode.examples.descriptions import follow_tools
from edge_decode.examples.encoder import Encoder, load_encoder
from edge_decode.examples.ensemble import Ensemble
from edge_decode.examples.features import MAX_WORDS, Sentence, count_words
from edge_decode.examples.guidance import Guidance, Question, Reranking, refuse_off_topic
from edge_decode.examples.labels import OFF_TOPIC, SEVERAL_CALLS
from edge_decode.examples.narrowing import fix_values, keep_tools
from edge_decode.examples.output_tools import find_output_tools
from edge_decode.examples.predictor import Prediction, Predictor
from edge_decode.examples.storage import load_predictor, name_examples_file
from edge_decode.examples.tool_matching import ToolIndex, ToolMatch
from edge_decode.examples.tool_search import (
    ON_TOPIC_SIMILARITY,
    rank_tools,
    split_clauses,
    summarize_tool,
)
from edge_decode.parsers.writer import write_answer

_NEAREST = 6
_UNLIKE_EXAMPLES = 0.25
"""If no example is off-topic, an input is when none has this cosine similarity to it."""
_SURE_CLAUSE = 0.8
_LIKELY_CLAUSE = 0.5
_OTHER_TOOL_MARGIN = 0.15
_UNCLEAR_CALLS = "The input asks for several calls, and one is unclear. Ask for them one by one."
_UNLIKE = "it is not like the examples"


class Guide:
    """Guides the requests to one bundle. It loads the encoder and examples when first needed."""

    def __init__(self, bundle: Bundle, load_grammar: Callable[[str], Grammar]) -> None:
        self._bundle, self._load_grammar = bundle, load_grammar
        self._predictors: dict[str, Predictor | None] = {}
        self._is_tuned: dict[str, bool] = {}

    @cached_property
    def encoder(self) -> Encoder | None:
        return load_encoder(self._bundle)

    def is_tuned(self, name: str) -> bool:
        """Whether the model was tuned for a stored grammar, as it now is."""
        if name not in self._is_tuned:
            tuning = self._tuning
            self._is_tuned[name] = bool(tuning and tuning.find(name, self._load_grammar(name)))
        return self._is_tuned[name]

    def guide(self, question: Question, predictor: Predictor | None = None) -> Guidance:
        """`predictor` stands in for what the grammar was taught."""
        spec, name = question.spec, question.taught_as
        if not question.user_texts or (isinstance(spec, Tools) and spec.tool_choice == "none"):
            return Guidance()
        found = None
        if question.messages[-1]["role"] == "user":
            if name:
                found = self._follow_grammar(question, name, predictor or self._get_predictor(name))
            elif isinstance(spec, Tools) and (match := self._tool_index.match(spec)):
                found = self._follow_match(question, spec, match)
        if not found and isinstance(spec, Tools) and isinstance(spec.tool_choice, str):
            found = follow_tools(question, spec, self.encoder) if self.encoder else None
        return found or Guidance()

    @cached_property
    def _tuning(self) -> TuningRecord | None:
        return read_tuning(self._bundle)

    @cached_property
    def _tool_index(self) -> ToolIndex:
        files = set(self._bundle.list_added_files())
        taught = (it for it in self._bundle.list_grammars() if name_examples_file(it) in files)
        specs = {name: self._load_grammar(name).spec for name in taught}
        return ToolIndex({name: spec for name, spec in specs.items() if isinstance(spec, Tools)})

    def _get_predictor(self, name: str) -> Predictor | None:
        """Returns what a stored grammar was taught, if anything."""
        if name not in self._predictors:
            bundle, predictor = self._bundle, None
            if bundle.has_added(name_examples_file(name)):
                predictor = load_predictor(bundle, name, self._load_grammar(name), self.encoder)
            self._predictors[name] = predictor
        return self._predictors[name]

    def _follow_grammar(
        self, question: Question, name: str, predictor: Predictor | None
    ) -> Guidance | None:
        """Follows what a stored grammar was taught, or tuned for."""
        question = replace(question, tuned_as=name if self.is_tuned(name) else None)
        if predictor and (found := self._follow_examples(question, predictor)):
            return found
        if question.tuned_as and question.is_first_turn:
            return _ask_tuned_model(question, None, Ensemble(), Guidance())
        return None

    def _follow_match(self, question: Question, spec: Tools, match: ToolMatch) -> Guidance | None:
        """The examples know nothing of a request's other tools, so in doubt they stay out."""
        predictor, text = self._get_predictor(match.grammar), question.user_texts[-1]
        offered = {tool["name"] for tool in select_tools(spec.tools, spec.tool_choice)}
        if predictor is None or not offered & match.tools or count_words(text) > MAX_WORDS:
            return None
        shared = keep_tools(spec, match.tools, must_call=False)
        taught = set(predictor.intent_classifier.classes) - {OFF_TOPIC, SEVERAL_CALLS}
        if spec.tool_choice in ("auto", "required") and not offered == match.tools >= taught:
            intent = next(iter(predictor.classify_intent(Sentence(text, self.encoder))))
            if offered - match.tools:
                if intent not in match.tools or self._may_suit_other_tool(question, spec, match):
                    return None
            elif intent in taught - offered:
                return refuse_off_topic(
                    spec, Guidance(), f"it asks for {intent}, which is not offered"
                )
        return self._follow_grammar(replace(question, spec=shared), match.grammar, predictor)

    def _may_suit_other_tool(self, question: Question, spec: Tools, match: ToolMatch) -> bool:
        """Whether the description of a tool without examples is about as close as the nearest."""
        if self.encoder is None:
            return True
        text, check = question.user_texts[-1], question.check_interrupt
        ranking = rank_tools(self.encoder, spec.tools, text, False, check)
        others = ranking.similarities.keys() - match.tools - find_output_tools(spec)
        closest = max(map(ranking.similarities.__getitem__, others), default=0.0)
        return bool(others) and closest >= min(
            ranking.best - _OTHER_TOOL_MARGIN, ON_TOPIC_SIMILARITY
        )

    def _follow_examples(self, question: Question, predictor: Predictor) -> Guidance | None:
        """Returns None for an input that the examples cannot judge."""
        spec, encoder = question.spec, self.encoder
        if count_words(question.user_texts[-1]) > MAX_WORDS:
            is_sure = not predictor.min_probability
            return None if is_sure else Guidance(refusal="The input is too long to be sure of.")
        sentence = Sentence(question.user_texts[-1], encoder)
        tools = select_tools(spec.tools, spec.tool_choice) if isinstance(spec, Tools) else ()
        names = [tool["name"] for tool in tools]
        several = [SEVERAL_CALLS] if isinstance(spec, Tools) and spec.parallel else []
        prediction = predictor.predict(sentence, names + several if tools else None)
        is_off_topic = prediction.is_off_topic
        if tools and encoder and OFF_TOPIC not in predictor.intent_classifier.classes:
            vectors = [*predictor.embeddings, *(encoder.embed(summarize_tool(it)) for it in tools)]
            is_off_topic = max(it @ sentence.embedding for it in vectors) < _UNLIKE_EXAMPLES
        # A follow-up such as "and tomorrow?" is like no example, and only the model can read it.
        is_follow_up = not question.is_first_turn and (
            is_off_topic or prediction.lacking is not None
        )
        is_foreign = is_off_topic and _is_foreign(sentence.text, predictor, encoder)
        if (is_follow_up or is_foreign) and not predictor.min_probability:
            return None
        guidance = _follow_prediction(question, predictor, sentence, prediction)
        classes = predictor.intent_classifier.classes
        calls = None
        if several:
            calls = self._allow_several(question, predictor, sentence, prediction, guidance)
        # A tuned model knows only the kinds of answer that its examples have.
        is_known = (OFF_TOPIC in classes or not is_off_topic) and (
            SEVERAL_CALLS in classes or not calls
        )
        if question.tuned_as and is_known:
            allowed = names + several if tools else None
            candidates = CandidateList(spec, predictor, sentence, allowed, question.terms.lists)
            return _ask_tuned_model(question, candidates, predictor.ensemble, guidance)
        if is_off_topic:
            return refuse_off_topic(spec, calls or guidance, _UNLIKE)
        return calls or guidance

    def _allow_several(
        self,
        question: Question,
        predictor: Predictor,
        sentence: Sentence,
        whole: Prediction,
        guidance: Guidance,
    ) -> Guidance | None:
        """Guides an input whose clauses ask for different tools. Returns None for any other."""
        spec = question.spec
        assert isinstance(spec, Tools)
        names = [tool["name"] for tool in select_tools(spec.tools, spec.tool_choice)]
        clauses = (Sentence(each, self.encoder) for each in split_clauses(sentence.text))
        parts = [predictor.predict(clause, names) for clause in clauses]
        sure = (it for it in parts if not it.is_off_topic and it.intent_probability > _SURE_CLAUSE)
        called = dict.fromkeys(part.intent for part in sure)
        if len(called) < 2 and whole.intent != SEVERAL_CALLS:
            return None
        described = keep_tools(spec, {part.intent for part in parts} or names, must_call=True)
        guidance = Guidance(
            described=described,
            probability=guidance.probability,
            min_probability=guidance.min_probability,
            least_sure=guidance.least_sure,
        )
        if SEVERAL_CALLS not in predictor.intent_classifier.classes:
            if joined := _join_calls(question, described, parts, guidance):
                return joined
            if question.tuned_as:  # it has never learned what follows a call
                guidance = replace(guidance, refusal=_UNCLEAR_CALLS)
        intents = (*called, SEVERAL_CALLS)
        examples = [each for it in intents for each in predictor.find_nearest(sentence, it, 2)]
        return replace(guidance, examples=examples)


def _join_calls(
    question: Question, spec: Tools, parts: Sequence[Prediction], guidance: Guidance
) -> Guidance | None:
    """Gives a call for each clause that is on topic, if the examples settle all of them."""
    asked = [part for part in parts if not part.is_off_topic]
    if any(part.open or part.intent_probability < _LIKELY_CLAUSE for part in asked):
        return None
    calls = []
    for part in asked:
        matched, refusal = match_lists(spec, part, question.terms.lists)
        if refusal:
            return replace(guidance, refusal=refusal)
        calls += [call for call in matched.build_value(spec)["calls"] if call not in calls]
    probability = prod(part.probability for part in asked)
    return replace(guidance, answer=write_answer(spec, {"calls": calls}), probability=probability)


def _is_foreign(text: str, predictor: Predictor, encoder: Encoder | None) -> bool:
    """Whether the examples are in the encoder's language, and the text is not."""
    if encoder is None or encoder.can_read(text):
        return False
    return encoder.can_read(" ".join(example.prompt for example in predictor.examples[:50]))


def _follow_prediction(
    question: Question, predictor: Predictor, sentence: Sentence, prediction: Prediction
) -> Guidance:
    spec, intent = question.spec, prediction.intent
    guidance = Guidance(
        examples=predictor.find_nearest(sentence, intent, _NEAREST),
        probability=prediction.probability,
        min_probability=predictor.min_probability,
        least_sure=name_path(
            prediction.least_sure, "tool" if isinstance(spec, Tools) else "answer"
        ),
    )
    if intent == SEVERAL_CALLS:
        return guidance
    if isinstance(spec, Tools):
        spec = keep_tools(spec, [intent], must_call=True)
        guidance = replace(guidance, described=spec)
    matched, refusal = match_lists(spec, prediction, question.terms.lists)
    if refusal:
        return replace(guidance, refusal=refusal)
    if prediction.open:
        values = matched.values
        allowed = {path: list(prediction.rivals.get(path, ())) for path in prediction.open}
        narrowed = fix_values(spec, allowed | {path: [text] for path, text in values.items()})
        return replace(guidance, narrowed=narrowed, settled=values, rivals=prediction.rivals)
    return replace(guidance, answer=write_answer(spec, matched.build_value(spec)))


def guide_tuned_model(spec: Spec, name: str) -> Guidance:
    """Returns the prompt and grammar under which a model is tuned, and then answers.

    It answers with a call, or declines. Any text in place of a call is a request of its own.
    """
    if not isinstance(spec, Tools):
        return Guidance(tuned_as=name)
    names = [tool["name"] for tool in select_tools(spec.tools, spec.tool_choice)]
    return Guidance(described=keep_tools(spec, names, must_call=True), tuned_as=name)


def _ask_tuned_model(
    question: Question, candidates: CandidateList | None, ensemble: Ensemble, taught: Guidance
) -> Guidance:
    assert question.tuned_as
    guidance = guide_tuned_model(question.spec, question.tuned_as)
    off_topic = refuse_off_topic(question.spec, guidance, _UNLIKE)
    return replace(
        guidance,
        min_probability=taught.min_probability,
        least_sure=taught.least_sure,
        reranking=Reranking(candidates, ensemble, off_topic),
    )
