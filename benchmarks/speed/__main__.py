"""Print the speed tables: all of them, or those named. Run it on an otherwise idle machine."""

import argparse

from benchmarks.speed import features, images, networks, scaling, training

SECTIONS = {
    "networks": networks.report,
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
    parser.add_argument(
        "--only",
        nargs="+",
        help=f"some rows of one section: for networks public ones or {list(networks.GENERATED)}, "
        "for em seeds, "
        f"or for training any of {', '.join(training.FITS)}",
    )
    parser.add_argument(
        "--peers", nargs="*", choices=networks.PEERS, default=networks.PEERS, help="for networks"
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]!r}")
    if arguments.only and arguments.sections not in (["networks"], ["training"], ["em"]):
        parser.error("--only needs one section: networks, training or em")
    for name in arguments.sections or SECTIONS:
        print(f"## {name}\n", flush=True)
        if name == "networks":
            networks.report(arguments.only, arguments.peers)
        elif arguments.only:
            SECTIONS[name](arguments.only)
        else:
            SECTIONS[name]()
