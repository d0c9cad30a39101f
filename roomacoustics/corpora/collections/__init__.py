"""The public collections, one file each."""

from roomacoustics.corpora.collections.ace import ACE, ACE_SPEECH
from roomacoustics.corpora.collections.air import AIR
from roomacoustics.corpora.collections.but import BUT
from roomacoustics.corpora.collections.c4dm import C4DM
from roomacoustics.corpora.collections.dechorate import DECHORATE
from roomacoustics.corpora.collections.echothief import ECHOTHIEF
from roomacoustics.corpora.collections.librispeech import LIBRISPEECH
from roomacoustics.corpora.collections.mit import MIT
from roomacoustics.corpora.collections.musan import MUSAN
from roomacoustics.corpora.collections.openair import OPENAIR
from roomacoustics.corpora.collections.rwcp import RWCP

COLLECTIONS = {
    collection.name: collection
    for collection in (ACE, AIR, BUT, C4DM, DECHORATE, OPENAIR, MIT, ECHOTHIEF, RWCP, ACE_SPEECH, LIBRISPEECH, MUSAN)
}
