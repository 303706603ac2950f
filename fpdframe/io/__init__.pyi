from .logs.reading import read_log as read_log
from .networks import read_network as read_network
from .networks import write_xmlbif as write_xmlbif
from .problem.gaussian import GaussianProblem as GaussianProblem
from .problem.problem import Problem as Problem
from .problem.problem import read_problem as read_problem
from .transition_table import read_environment as read_environment
from .transition_table import read_mdp as read_mdp
