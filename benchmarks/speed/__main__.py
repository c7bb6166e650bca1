"""Print the speed tables: all of them, or those named. Run it on an otherwise idle machine."""

import argparse

from benchmarks.speed import features, images, networks, scaling, training

SECTIONS = {
    "networks": networks.headline,
    "other-networks": networks.others,
    "inputs": scaling.inputs,
    "threads": scaling.threads,
    "startup": scaling.startup,
    "images": images.predict,
    "training": training.fits,
    "em": training.against_em,
    "features": features.report,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    for name in parser.parse_args().sections or SECTIONS:
        print(f"## {name}\n", flush=True)
        SECTIONS[name]()
