"""Data sets."""

from edgewise.data import citation_graph as citegrh
from edgewise.data import graph_serialize, tensor_serialize, utils
from edgewise.data._by_name import load_data, register_data_args
from edgewise.data.actor import ActorDataset
from edgewise.data.adapter import AsGraphPredDataset, AsLinkPredDataset, AsNodePredDataset
from edgewise.data.bitcoinotc import BitcoinOTC, BitcoinOTCDataset
from edgewise.data.citation_graph import (
    CitationGraphDataset,
    CiteseerGraphDataset,
    CoraBinary,
    CoraGraphDataset,
    PubmedGraphDataset,
)
from edgewise.data.cluster import CLUSTERDataset
from edgewise.data.csv_dataset import CSVDataset
from edgewise.data.dgl_dataset import DGLBuiltinDataset, DGLDataset
from edgewise.data.fakenews import FakeNewsDataset
from edgewise.data.flickr import FlickrDataset
from edgewise.data.fraud import FraudAmazonDataset, FraudDataset, FraudYelpDataset
from edgewise.data.gdelt import GDELT, GDELTDataset
from edgewise.data.geom_gcn import (
    ChameleonDataset,
    CornellDataset,
    SquirrelDataset,
    TexasDataset,
    WisconsinDataset,
)
from edgewise.data.gindt import GINDataset
from edgewise.data.gnn_benchmark import (
    AmazonCoBuy,
    AmazonCoBuyComputerDataset,
    AmazonCoBuyPhotoDataset,
    Coauthor,
    CoauthorCSDataset,
    CoauthorPhysicsDataset,
    CoraFull,
    CoraFullDataset,
)
from edgewise.data.heterophilous_graphs import (
    AmazonRatingsDataset,
    MinesweeperDataset,
    QuestionsDataset,
    RomanEmpireDataset,
    TolokersDataset,
)
from edgewise.data.icews18 import ICEWS18, ICEWS18Dataset
from edgewise.data.karate import KarateClub, KarateClubDataset
from edgewise.data.knowledge_graph import FB15k237Dataset, FB15kDataset, WN18Dataset
from edgewise.data.lrgb import (
    COCOSuperpixelsDataset,
    PeptidesFunctionalDataset,
    PeptidesStructuralDataset,
    VOCSuperpixelsDataset,
)
from edgewise.data.minigc import MiniGCDataset
from edgewise.data.movielens import MovieLensDataset
from edgewise.data.pattern import PATTERNDataset
from edgewise.data.ppi import LegacyPPIDataset, PPIDataset
from edgewise.data.qm7b import QM7b, QM7bDataset
from edgewise.data.qm9 import QM9, QM9Dataset
from edgewise.data.qm9_edge import QM9Edge, QM9EdgeDataset
from edgewise.data.rdf import AIFBDataset, AMDataset, BGSDataset, MUTAGDataset
from edgewise.data.reddit import RedditDataset
from edgewise.data.sbm import SBMMixture, SBMMixtureDataset
from edgewise.data.superpixel import CIFAR10SuperPixelDataset, MNISTSuperPixelDataset
from edgewise.data.synthetic import (
    BA2MotifDataset,
    BACommunityDataset,
    BAShapeDataset,
    TreeCycleDataset,
    TreeGridDataset,
)
from edgewise.data.tree import SST, SSTDataset
from edgewise.data.tu import LegacyTUDataset, TUDataset
from edgewise.data.utils import (
    Subset,
    add_node_property_split,
    add_nodepred_split,
    check_sha1,
    download,
    extract_archive,
    generate_mask_tensor,
    get_download_dir,
    idx2mask,
    load_graphs,
    load_info,
    load_labels,
    load_tensors,
    loadtxt,
    mask_nodes_by_property,
    save_graphs,
    save_info,
    save_tensors,
    split_dataset,
)
from edgewise.data.wikics import WikiCSDataset
from edgewise.data.yelp import YelpDataset
from edgewise.data.zinc import ZINCDataset

__all__ = [
    "GDELT",
    "ICEWS18",
    "QM9",
    "SST",
    "AIFBDataset",
    "AMDataset",
    "ActorDataset",
    "AmazonCoBuy",
    "AmazonCoBuyComputerDataset",
    "AmazonCoBuyPhotoDataset",
    "AmazonRatingsDataset",
    "AsGraphPredDataset",
    "AsLinkPredDataset",
    "AsNodePredDataset",
    "BA2MotifDataset",
    "BACommunityDataset",
    "BAShapeDataset",
    "BGSDataset",
    "BitcoinOTC",
    "BitcoinOTCDataset",
    "CIFAR10SuperPixelDataset",
    "CLUSTERDataset",
    "COCOSuperpixelsDataset",
    "CSVDataset",
    "ChameleonDataset",
    "CitationGraphDataset",
    "CiteseerGraphDataset",
    "Coauthor",
    "CoauthorCSDataset",
    "CoauthorPhysicsDataset",
    "CoraBinary",
    "CoraFull",
    "CoraFullDataset",
    "CoraGraphDataset",
    "CornellDataset",
    "DGLBuiltinDataset",
    "DGLDataset",
    "FB15k237Dataset",
    "FB15kDataset",
    "FakeNewsDataset",
    "FlickrDataset",
    "FraudAmazonDataset",
    "FraudDataset",
    "FraudYelpDataset",
    "GDELTDataset",
    "GINDataset",
    "ICEWS18Dataset",
    "KarateClub",
    "KarateClubDataset",
    "LegacyPPIDataset",
    "LegacyTUDataset",
    "MNISTSuperPixelDataset",
    "MUTAGDataset",
    "MinesweeperDataset",
    "MiniGCDataset",
    "MovieLensDataset",
    "PATTERNDataset",
    "PPIDataset",
    "PeptidesFunctionalDataset",
    "PeptidesStructuralDataset",
    "PubmedGraphDataset",
    "QM7b",
    "QM7bDataset",
    "QM9Dataset",
    "QM9Edge",
    "QM9EdgeDataset",
    "QuestionsDataset",
    "RedditDataset",
    "RomanEmpireDataset",
    "SBMMixture",
    "SBMMixtureDataset",
    "SSTDataset",
    "SquirrelDataset",
    "Subset",
    "TUDataset",
    "TexasDataset",
    "TolokersDataset",
    "TreeCycleDataset",
    "TreeGridDataset",
    "VOCSuperpixelsDataset",
    "WN18Dataset",
    "WikiCSDataset",
    "WisconsinDataset",
    "YelpDataset",
    "ZINCDataset",
    "add_node_property_split",
    "add_nodepred_split",
    "check_sha1",
    "citegrh",
    "download",
    "extract_archive",
    "generate_mask_tensor",
    "get_download_dir",
    "graph_serialize",
    "idx2mask",
    "load_data",
    "load_graphs",
    "load_info",
    "load_labels",
    "load_tensors",
    "loadtxt",
    "mask_nodes_by_property",
    "register_data_args",
    "save_graphs",
    "save_info",
    "save_tensors",
    "split_dataset",
    "tensor_serialize",
    "utils",
]
