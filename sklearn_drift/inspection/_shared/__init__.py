"""What the plots and pages of the other parts share."""

from ._excerpt import EXCERPT_LENGTH, Pieces, marked_excerpt
from ._page import as_text, for_notebook, picture, write_page
from ._plotting import AS_TEXT, REFERENCE_LINE, add_legend, as_percent, new_axes, one_line, tidy
