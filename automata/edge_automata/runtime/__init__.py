"""The interface between the automata and an engine that decodes with them.

To answer requests, `edge_decode` imports this module and the public names of `edge_automata`, and
nothing else. It sees no table and calls no kernel of this package: a grammar is bound to a request
once, and then followed token by token through a `BudgetMatcher`.
"""

from edge_automata.errors import short_repr
from edge_automata.forks import allowing_forks, delaying_forks, repair_after_forks
from edge_automata.frontends.argument_types import ArgumentTypes, Types, follow_reference
from edge_automata.frontends.specs import (
    Spec,
    ToolFormat,
    drop_unset_keywords,
    is_pydantic_model,
    wrap_schema,
)
from edge_automata.frontends.specs.tool_definitions import TOOL_NAME, ToolDefinition, select_tools
from edge_automata.frontends.template.syntax import (
    IntegerSlot,
    TemplateSlot,
    TextSlot,
    ThinkingSlot,
    parse_template,
)
from edge_automata.frontends.tools.arguments import call_function, convert_arguments
from edge_automata.frontends.tools.formats import (
    CALL_FORMATS,
    END_THINK,
    THINK,
    CallFormat,
    detect_tool_format,
    strip_open_think,
)
from edge_automata.frontends.value_syntax import DOUBLE_QUOTES, JSON, Quoting, Syntax, read_type
from edge_automata.fsm.compile_budget import interruptible, poll_interrupt
from edge_automata.jit import cache as kernel_cache
from edge_automata.jit.dispatch import (
    compile_entry_point,
    inlined,
    inner,
    kernel,
    kernel_without_gil,
)
from edge_automata.places import join_pointer, split_pointer
from edge_automata.runtime.binder import (
    BoundGrammar,
    GrammarBinder,
    compile_for_request,
    make_spec_key,
    read_grammar,
    warm_up_matcher,
)
from edge_automata.runtime.lookahead import BranchPoint, Lookahead
from edge_automata.runtime.matchers import BudgetMatcher, Continuation, Mask
from edge_automata.tables.token_index import get_token_index
from edge_automata.terms import TermsError
from edge_automata.terms.binder import find_tool_lists
from edge_automata.vocabulary.chat_template import ChatTemplate
from edge_automata.vocabulary.chat_tokenizer import ChatTokenizer
from edge_automata.vocabulary.folder import SETTINGS_FILES, read_settings
from edge_automata.vocabulary.tokens import ROLES

__all__ = [  # noqa: RUF022 (grouped by purpose)
    # Making a grammar ready for a request
    "BoundGrammar",
    "GrammarBinder",
    "TermsError",
    "compile_for_request",
    "get_token_index",
    "interruptible",
    "make_spec_key",
    "poll_interrupt",
    "read_grammar",
    # Following an answer
    "BranchPoint",
    "BudgetMatcher",
    "Continuation",
    "Lookahead",
    "Mask",
    # Reading a spec, to describe it in the prompt and to parse its answers
    "IntegerSlot",
    "Spec",
    "TemplateSlot",
    "TextSlot",
    "ThinkingSlot",
    "drop_unset_keywords",
    "follow_reference",
    "is_pydantic_model",
    "parse_template",
    "join_pointer",
    "split_pointer",
    "wrap_schema",
    # Tools
    "CALL_FORMATS",
    "TOOL_NAME",
    "CallFormat",
    "ToolDefinition",
    "ToolFormat",
    "call_function",
    "convert_arguments",
    "detect_tool_format",
    "find_tool_lists",
    "select_tools",
    # The syntax of a call's arguments
    "DOUBLE_QUOTES",
    "JSON",
    "ArgumentTypes",
    "Quoting",
    "Syntax",
    "Types",
    "read_type",
    # The chat template
    "END_THINK",
    "ROLES",
    "SETTINGS_FILES",
    "THINK",
    "ChatTemplate",
    "ChatTokenizer",
    "read_settings",
    "strip_open_think",
    # What both packages share in one process: the kernel cache, fork safety, quoting in errors
    "allowing_forks",
    "compile_entry_point",
    "delaying_forks",
    "inlined",
    "inner",
    "kernel",
    "kernel_cache",
    "kernel_without_gil",
    "repair_after_forks",
    "short_repr",
    "warm_up_matcher",
]
